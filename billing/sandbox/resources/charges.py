"""Charges, each the bank's answer to one authorization."""

from billing.sandbox.resources import customers, deductions
from billing.sandbox.resources.balance import move_money
from billing.sandbox.resources.cards import Decline
from billing.sandbox.state import amounts
from billing.sandbox.state.account import DAY, Account
from billing.sandbox.state.store import Json

CARD_FIELDS = (
    *("brand", "checks", "country", "exp_month", "exp_year", "fingerprint", "funding"),
    *("last4", "regulated_status", "wallet"),
)
UNUSED_FIELDS = (
    *("application", "application_fee", "application_fee_amount", "failure_balance_transaction"),
    *("on_behalf_of", "receipt_number", "receipt_url", "review", "source_transfer"),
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
    """Give a charge its balance transaction, which at Stripe comes after it has succeeded."""
    charge = account.store.get("charge", charge_id)
    amount, due = charge["amount"], (account.now() // DAY + 2) * DAY
    fee = amounts.fee(account.settled(amount, charge["currency"])[0])
    entry = move_money(account, charge, amount, category="charge", fee=fee, available_on=due)
    deductions.take_from(account, charge, entry)
    charge["balance_transaction"] = entry["id"]
    account.publish("charge.updated", charge, {"balance_transaction": None})
