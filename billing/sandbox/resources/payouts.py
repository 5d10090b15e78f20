"""Payouts. Each midnight in UTC, all that is available leaves for the bank, less the minimum."""

from billing.sandbox.resources.balance import move_money
from billing.sandbox.state.account import DAY, Account
from billing.sandbox.state.errors import ApiError
from billing.sandbox.state.store import Json

UNPAID = "kind = 'balance_transaction' AND payout = ''"
AVAILABLE = f"{UNPAID} AND json_extract(body, '$.available_on') <= ?"
NET = "coalesce(sum(json_extract(body, '$.net')), 0)"


def pay_out(account: Account, day: str) -> None:
    store, minimum = account.store, account.options.minimum_balance
    totals = f"SELECT currency, {NET} FROM objects WHERE {AVAILABLE} GROUP BY currency"
    now = account.now()
    for currency, available in store.run(totals, now):
        if available <= minimum:
            continue  # it goes with, or is taken from, a later day's money
        payout = _new(account, available - minimum, currency)
        entry = move_money(account, payout, -payout["amount"], category="payout", available_on=now)
        store.save(payout | {"balance_transaction": entry["id"]})
        if minimum:
            hold = "payout_minimum_balance_hold"
            move_money(account, payout, -minimum, category=hold, available_on=now)
        paid_out = f"UPDATE objects SET payout = ? WHERE {AVAILABLE} AND currency = ?"
        store.run(paid_out, payout["id"], now, currency)
        if minimum:
            move_money(account, payout, minimum, category="payout_minimum_balance_release")


def pay_out_instantly(account: Account, amount: int, currency: str) -> Json:
    """Pay out at once, for a fee of 1%. What is still pending is advanced."""
    store, now, fee = account.store, account.now(), amount // 100
    last_day = "max(json_extract(body, '$.available_on'))"
    [(balance, settles_on)] = store.run(
        f"SELECT {NET}, {last_day} FROM objects WHERE {UNPAID} AND currency = ?", currency
    )
    if not 0 < amount <= balance - fee:
        raise ApiError("The balance does not cover this payout.", code="balance_insufficient")
    [(available,)] = store.run(
        f"SELECT {NET} FROM objects WHERE {AVAILABLE} AND currency = ?", now, currency
    )
    payout = _new(account, amount, currency) | {
        "automatic": False,
        "method": "instant",
        "reconciliation_status": "not_applicable",
    }
    if (short := amount + fee - available) > 0:
        move_money(account, payout, short, category="advance")
        move_money(account, payout, -short, category="advance_funding", available_on=settles_on)
    entry = move_money(account, payout, -amount, category="payout", fee=fee)
    return store.save(payout | {"balance_transaction": entry["id"]})


def _new(account: Account, amount: int, currency: str) -> Json:
    payout = account.new(
        "payout",
        "po",
        **dict.fromkeys(("failure_balance_transaction", "failure_code", "failure_message")),
        amount=amount,
        arrival_date=(account.now() // DAY + 1) * DAY,
        automatic=True,
        currency=currency,
        description="STRIPE PAYOUT",
        metadata={},
        method="standard",
        reconciliation_status="completed",
        source_type="card",
        status="in_transit",
        trace_id={"status": "pending", "value": None},
        type="bank_account",
    )
    account.schedule("payout_arrives", payout["id"], at=payout["arrival_date"])
    return payout


def arrive(account: Account, payout_id: str) -> None:
    payout = account.store.get("payout", payout_id)
    if payout["status"] == "in_transit":
        trace = {"status": "supported", "value": f"SAMPLE{payout_id[-9:].upper()}"}
        account.store.save(payout | {"status": "paid", "trace_id": trace})


def fail(account: Account, payout_id: str) -> Json:
    """Have the bank send a payout back, even a paid one. The money joins the next payout."""
    payout = account.store.get("payout", payout_id)
    if payout["status"] == "failed":
        raise ApiError(f"Payout {payout_id} has already failed.")
    entry = move_money(account, payout, payout["amount"], category="payout_reversal")
    payout.update(
        status="failed",
        failure_code="account_closed",
        failure_message="The bank account has been closed.",
        failure_balance_transaction=entry["id"],
    )
    return account.store.save(payout)
