"""Automatic payouts: each midnight in UTC, all that is available leaves for the bank."""

from billing.sandbox import charges
from billing.sandbox.account import DAY, Account
from billing.sandbox.errors import ApiError
from billing.sandbox.store import Json

AVAILABLE = """
kind = 'balance_transaction' AND payout = '' AND json_extract(body, '$.available_on') <= ?
"""


def pay_out(account: Account, day: str) -> None:
    store, now = account.store, account.now()
    totals = f"SELECT currency, sum(json_extract(body, '$.net')) FROM objects WHERE {AVAILABLE}"
    for currency, amount in store.run(f"{totals} GROUP BY currency", now):
        if amount <= 0:
            continue  # it is taken from a later day's money
        payout = account.new(
            "payout",
            "po",
            **dict.fromkeys(("failure_balance_transaction", "failure_code", "failure_message")),
            amount=amount,
            arrival_date=(now // DAY + 1) * DAY,
            automatic=True,
            currency=currency,
            description="STRIPE PAYOUT",
            livemode=False,
            metadata={},
            method="standard",
            reconciliation_status="completed",
            source_type="card",
            status="in_transit",
            trace_id={"status": "pending", "value": None},
            type="bank_account",
        )
        entry = charges.move_money(account, payout, -amount, category="payout")
        store.save(payout | {"balance_transaction": entry["id"]})
        paid_out = f"UPDATE objects SET payout = ? WHERE {AVAILABLE} AND currency = ?"
        store.run(paid_out, payout["id"], entry["available_on"], currency)
        account.schedule("payout_arrives", payout["id"], at=payout["arrival_date"])


def arrive(account: Account, payout_id: str) -> None:
    payout = account.store.get("payout", payout_id)
    if payout["status"] == "in_transit":
        trace = {"status": "supported", "value": f"SAMPLE{payout_id[-9:].upper()}"}
        account.store.save(payout | {"status": "paid", "trace_id": trace})


def fail(account: Account, payout_id: str) -> Json:
    """The bank sends it back, even after it was paid. The money joins the next payout."""
    payout = account.store.get("payout", payout_id)
    if payout["status"] == "failed":
        raise ApiError(f"Payout {payout_id} has already failed.")
    entry = charges.move_money(account, payout, payout["amount"], category="payout_reversal")
    payout.update(
        status="failed",
        failure_code="account_closed",
        failure_message="The bank account has been closed.",
        failure_balance_transaction=entry["id"],
    )
    return account.store.save(payout)
