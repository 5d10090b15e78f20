"""Charges, and the balance transactions that record money moving."""

from billing.sandbox import amounts, customers
from billing.sandbox.account import DAY, Account
from billing.sandbox.cards import Decline
from billing.sandbox.store import Json

CARD_FIELDS = (
    *("brand", "checks", "country", "exp_month", "exp_year", "fingerprint", "funding"),
    *("last4", "regulated_status", "wallet"),
)
UNUSED_FIELDS = (
    *("application", "application_fee", "application_fee_amount", "failure_balance_transaction"),
    *("on_behalf_of", "receipt_number", "receipt_url", "review", "source", "source_transfer"),
    *("transfer_data", "transfer_group"),
)
FROM_INTENT = (
    *("amount", "currency", "customer", "description", "metadata", "receipt_email", "shipping"),
    *("statement_descriptor", "statement_descriptor_suffix"),
)


def create(account: Account, intent: Json, method: Json, decline: Decline | None) -> Json:
    """Record the bank's answer to one authorization."""
    charge = account.new(
        "charge",
        "ch",
        **dict.fromkeys(UNUSED_FIELDS),
        **{name: intent[name] for name in FROM_INTENT},
        amount_captured=0 if decline else intent["amount"],
        amount_refunded=0,
        balance_transaction=None,
        billing_details=method["billing_details"],
        calculated_statement_descriptor="SANDBOX",
        captured=not decline,
        disputed=False,
        failure_code=decline.code if decline else None,
        failure_message=decline.message if decline else None,
        fraud_details={},
        livemode=False,
        outcome={
            "advice_code": decline.advice_code if decline else None,
            "network_advice_code": None,
            "network_decline_code": None,
            "network_status": "declined_by_network" if decline else "approved_by_network",
            "reason": decline.decline_code if decline else None,
            "risk_level": "normal",
            "seller_message": "The bank declined the payment." if decline else "Payment complete.",
            "type": "issuer_declined" if decline else "authorized",
        },
        paid=not decline,
        payment_intent=intent["id"],
        payment_method=method["id"],
        payment_method_details={
            "type": "card",
            "card": {
                **{name: method["card"][name] for name in CARD_FIELDS},
                "amount_authorized": None if decline else intent["amount"],
                "network": "visa",
                "three_d_secure": None,
            },
        },
        refunded=False,
        status="failed" if decline else "succeeded",
    )
    if not decline:
        fee_at = account.now() + account.fee_delay if account.fee_delay else 0
        account.schedule("post_fee", charge["id"], at=fee_at)
        if action := customers.behaviour(method).afterwards:
            account.schedule(action, charge["id"])
    return account.store.save(charge)


def post_fee(account: Account, charge_id: str) -> None:
    """Capture is asynchronous: a charge gets its balance transaction after it has succeeded."""
    charge = account.store.get("charge", charge_id)
    amount = charge["amount"]
    fee = amounts.fee(account.settled(amount, charge["currency"])[0])
    entry = move_money(account, charge, amount, category="charge", fee=fee)
    charge["balance_transaction"] = entry["id"]
    account.publish("charge.updated", charge, {"balance_transaction": None})


def move_money(account: Account, source: Json, amount: int, *, category: str, fee: int = 0) -> Json:
    """The fee is in the currency that the account settles in."""
    amount, currency = account.settled(amount, source["currency"])
    fee_detail = {
        "amount": fee,
        "application": None,
        "currency": currency,
        "description": "Stripe processing fees" if category == "charge" else "Dispute fee",
        "type": "stripe_fee",
    }
    entry = account.new(
        "balance_transaction",
        "txn",
        amount=amount,
        available_on=account.now(),
        balance_type="payments",
        currency=currency,
        description=source.get("description"),
        exchange_rate=None,
        fee=fee,
        fee_details=[fee_detail] if fee else [],
        net=amount - fee,
        reporting_category=category,
        source=source["id"],
        status="available",
        type="adjustment" if source["object"] == "dispute" else category,
    )
    if category == "charge":
        entry.update(status="pending", available_on=(account.now() // DAY + 2) * DAY)
        account.schedule("make_available", entry["id"], at=entry["available_on"])
    account.store.save(entry)
    account.store.run("UPDATE objects SET payout = '' WHERE id = ?", entry["id"])
    if category != "payout":
        midnight = -(-entry["available_on"] // DAY) * DAY
        account.schedule_once("pay_out", at=midnight)
    return entry


def make_available(account: Account, entry_id: str) -> None:
    account.store.save(account.store.get("balance_transaction", entry_id) | {"status": "available"})
