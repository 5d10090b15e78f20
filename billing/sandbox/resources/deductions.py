"""What Stripe takes from a payment besides its fee, as the account's options say."""

from billing.sandbox.resources.balance import move_money
from billing.sandbox.state.account import DAY, Account
from billing.sandbox.state.store import Json


def take_from(account: Account, charge: Json, received: Json) -> None:
    """Take a charge's deductions, which fall due with `received`, its balance transaction."""
    options = account.options
    source, due = charge | {"currency": received["currency"]}, received["available_on"]
    if gift := received["amount"] * options.climate_percent // 100:
        move_money(account, source, -gift, category="contribution", available_on=due)
    if kept := received["net"] * options.reserve_percent // 100:
        held = _reserve(account, source, kept, available_on=due)
        account.schedule("release_reserve", held["id"], at=due + options.reserve_days * DAY)


def release_reserve(account: Account, entry_id: str) -> None:
    held = account.store.get("balance_transaction", entry_id)
    source = account.store.get("charge", held["source"]) | {"currency": held["currency"]}
    _reserve(account, source, held["amount"], available_on=account.now())


def _reserve(account: Account, source: Json, amount: int, *, available_on: int) -> Json:
    """Move money into the reserve, or out of it. Stripe lists both balances' sides of that."""
    category = "risk_reserved_funds"
    entry = move_money(account, source, -amount, category=category, available_on=available_on)
    other_side = account.new("balance_transaction", "txn") | {
        "amount": amount,
        "net": amount,
        "balance_type": "risk_reserved",
        "status": "available",
        "type": "reserve_hold" if amount > 0 else "reserve_release",
    }
    account.store.save(entry | other_side)
    return entry
