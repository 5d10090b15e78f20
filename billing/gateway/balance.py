"""Reading the account's balance transactions and payouts."""

from datetime import UTC, datetime
from typing import Any

from billing.gateway.calls.client import call
from billing.gateway.payloads import failure_of, transaction_from
from billing.gateway.records import batch_of, list_params
from billing.gateway.values import Batch, Movement, PayoutRecord, Snapshot, Transaction, Unknown


def list_transactions(
    *, since: datetime | None = None, payout: str = "", after: str = ""
) -> Batch[Transaction] | Unknown:
    """List the changes of the balance, newest first."""
    params = list_params(after, expand=["data.source"])
    if since:
        params["created"] = {"gte": int(since.timestamp())}
    if payout:
        params["payout"] = payout
    # As plain data: the SDK takes longer to make objects of a batch than Stripe does to send it.
    reply = call(
        "balance.list", lambda api: api.raw_request("get", "/v1/balance_transactions", **params)
    )
    return batch_of(reply, transaction_from)


def read_movement(key: str) -> Movement | Unknown | None:
    """What the provider has under a `Transaction.movement`. None if it has no such object."""
    stripe_id = key.partition(":")[0]
    failed = key == failure_of(stripe_id)
    link = "failure_balance_transaction" if failed else "balance_transaction"
    params: Any = {"expand": [link]}
    match stripe_id.partition("_")[0]:
        case "txn":
            params = {"expand": ["source"]}
            found = call(
                "balance.read", lambda api: api.v1.balance_transactions.retrieve(stripe_id, params)
            )
        case "re" | "pyr":
            found = call("refund.read", lambda api: api.v1.refunds.retrieve(stripe_id, params))
        case _:
            found = call("charge.read", lambda api: api.v1.charges.retrieve(stripe_id, params))
    if isinstance(found, Unknown):
        return None if found.code == "resource_missing" else found
    if found["object"] == "balance_transaction":
        return Movement(found["status"], happened=True, transaction=transaction_from(found))
    moved = transaction_from(found[link] | {"source": found}) if found.get(link) else None
    happened = failed == (found["status"] in ("failed", "canceled"))
    return Movement(found["status"], happened=happened, transaction=moved)


def list_payouts(*, since: datetime, after: str = "") -> Batch[PayoutRecord] | Unknown:
    params = list_params(after, created={"gte": int(since.timestamp())})
    reply = call("payout.list", lambda api: api.v1.payouts.list(params))
    return batch_of(reply, _payout_from)


def _payout_from(payout: Snapshot) -> PayoutRecord:
    return PayoutRecord(
        stripe_id=payout["id"],
        amount=payout["amount"],
        currency=payout["currency"].upper(),
        status=payout["status"],
        failure=(payout.get("failure_message") or "")[:300],
        automatic=payout["automatic"],
        listable=payout["reconciliation_status"] == "completed",
        created_at=datetime.fromtimestamp(payout["created"], UTC),
        # Stripe gives the day as its midnight in UTC.
        arrives_on=datetime.fromtimestamp(payout["arrival_date"], UTC).date(),
        bank_reference=((payout.get("trace_id") or {}).get("value") or "")[:255],
    )
