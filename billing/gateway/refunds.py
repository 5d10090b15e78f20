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


def list_refunds(intent_id: str, after: str = "") -> list[RefundRecord] | Unknown:
    """List all of a payment's refunds, however many batches they fill."""
    params = list_params(after, payment_intent=intent_id)
    batch = batch_of(call("refund.list", lambda api: api.v1.refunds.list(params)), refund_from)
    if isinstance(batch, Unknown):
        return batch
    rest = list_refunds(intent_id, batch.after) if batch.after else []
    return rest if isinstance(rest, Unknown) else [*batch.items, *rest]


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
