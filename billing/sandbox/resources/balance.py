"""Balance transactions, which record money moving."""

from billing.sandbox.state.account import DAY, Account
from billing.sandbox.state.store import Json

# A transaction's type, where it is not the same word as its reporting category.
TYPES = {
    "charge_failure": "payment_failure_refund",
    "connect_reserved_funds": "reserve_transaction",
    "fee": "stripe_fee",
    "network_cost": "stripe_fee",
    "partial_capture_reversal": "refund",
    "payout_reversal": "payout_failure",
    "platform_earning": "application_fee",
    "platform_earning_refund": "application_fee_refund",
    "risk_reserved_funds": "reserved_funds",
    "tax": "tax_fee",
    "transfer_reversal": "transfer_refund",
    "unreconciled_customer_funds": "payment_unreconciled",
    **dict.fromkeys(
        (
            *("dispute", "dispute_reversal", "other_adjustment", "financing_payout"),
            *("financing_payout_reversal", "financing_paydown", "financing_paydown_reversal"),
        ),
        "adjustment",
    ),
}
FEE_NAMES = {"charge": "Stripe processing fees", "dispute": "Dispute fee", "payout": "Payout fee"}


def move_money(
    account: Account,
    source: Json,
    amount: int,
    *,
    category: str,
    fee: int = 0,
    available_on: int = 0,
) -> Json:
    """Add a balance transaction. The fee is before tax, in the currency of the balance."""
    amount, currency = account.settled(amount, source["currency"])
    tax, now = fee * account.options.fee_tax_percent // 100, account.now()
    parts = (("stripe_fee", FEE_NAMES.get(category), fee), ("tax", "Tax", tax))
    entry = account.new(
        "balance_transaction",
        "txn",
        amount=amount,
        available_on=available_on or now,
        balance_type="payments",
        currency=currency,
        description=source.get("description"),
        exchange_rate=None,
        fee=fee + tax,
        fee_details=[
            {"amount": n, "application": None, "currency": currency, "description": name, "type": t}
            for t, name, n in parts
            if n
        ],
        net=amount - fee - tax,
        reporting_category=category,
        source=source["id"],
        status="pending" if available_on > now else "available",
        type=TYPES.get(category, category),
    )
    if available_on > now:
        account.schedule("make_available", entry["id"], at=available_on)
    account.store.save(entry)
    account.store.run("UPDATE objects SET payout = '' WHERE id = ?", entry["id"])
    # What a payout itself leaves behind waits for the next money that comes.
    if source["object"] != "payout" or category == "payout_reversal":
        midnight = -(-entry["available_on"] // DAY) * DAY
        account.schedule_once("pay_out", at=midnight)
    return entry


def make_available(account: Account, entry_id: str) -> None:
    account.store.save(account.store.get("balance_transaction", entry_id) | {"status": "available"})
