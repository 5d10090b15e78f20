"""Refunds and disputes."""

from datetime import UTC, datetime
from typing import Any

from billing.gateway.calls.client import Wanted, call
from billing.gateway.payloads import dispute_status, id_of, refund_from, transaction_from
from billing.gateway.records import batch_of, list_params
from billing.gateway.values import DisputeRecord, RefundRecord, Snapshot, Unknown


def refund_params(*, intent_id: str, amount: int, metadata: dict[str, str]) -> Snapshot:
    return {"payment_intent": intent_id, "amount": amount, "metadata": metadata}


def create_refund(params: Any, key: str, wanted: Wanted | None = None) -> RefundRecord | Unknown:
    made = call(
        "refund.create", lambda api: api.v1.refunds.create(params, {"idempotency_key": key}), wanted
    )
    return made if isinstance(made, Unknown) else refund_from(made)


def list_refunds(intent_id: str) -> list[RefundRecord] | Unknown:
    found: list[RefundRecord] = []
    after = ""
    while True:
        batch = batch_of(_list_refunds(list_params(after, payment_intent=intent_id)), refund_from)
        if isinstance(batch, Unknown):
            return batch
        found += batch.items
        if not (after := batch.after):
            return found


def _list_refunds(params: Any) -> Snapshot | Unknown:
    return call("refund.list", lambda api: api.v1.refunds.list(params))


def read_dispute(dispute_id: str) -> DisputeRecord | Unknown:
    dispute = call("dispute.read", lambda api: api.v1.disputes.retrieve(dispute_id))
    if isinstance(dispute, Unknown):
        return dispute
    due_by = (dispute.get("evidence_details") or {}).get("due_by")
    return DisputeRecord(
        id=dispute["id"],
        intent_id=id_of(dispute.get("payment_intent")),
        amount=dispute["amount"],
        currency=dispute["currency"].upper(),
        reason=dispute["reason"],
        status=dispute_status(dispute),
        created_at=datetime.fromtimestamp(dispute["created"], UTC),
        evidence_due_at=datetime.fromtimestamp(due_by, UTC) if due_by else None,
        transactions=tuple(map(transaction_from, dispute["balance_transactions"])),
    )
