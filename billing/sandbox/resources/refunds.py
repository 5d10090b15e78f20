"""Refunds, which succeed at once unless the card says otherwise, and can fail later."""

from billing.sandbox.resources import balance, customers
from billing.sandbox.state import amounts
from billing.sandbox.state.account import DAY, Account
from billing.sandbox.state.errors import ApiError, ExecutionError
from billing.sandbox.state.params import merge_metadata
from billing.sandbox.state.store import Json


def create(account: Account, params: Json) -> Json:
    charge = _refundable_charge(account, params)
    left = charge["amount"] - charge["amount_refunded"]
    amount = params.get("amount", left)
    if amount < 1:
        raise ApiError("Invalid positive integer", code="parameter_invalid_integer", param="amount")
    if amount > left:
        raise ExecutionError(
            f"Refund amount ({amounts.display(amount, charge['currency'])}) is greater than"
            f" unrefunded amount on charge ({amounts.display(left, charge['currency'])})",
            param="amount",
        )
    later = customers.behaviour(
        account.store.get("payment_method", charge["payment_method"])
    ).after_refund
    refund = account.new(
        "refund",
        "re",
        **{name: charge[name] for name in ("currency", "customer", "payment_intent")},
        **dict.fromkeys(("receipt_number", "source_transfer_reversal", "transfer_reversal")),
        amount=amount,
        charge=charge["id"],
        destination_details={"type": "card", "card": {"type": "refund"}},
        metadata=merge_metadata({}, params.get("metadata")),
        payment_method=charge["payment_method"],
        reason=params.get("reason"),
        status="pending" if later == "refund_succeeds" else "succeeded",
    )
    if later:
        account.schedule(later, refund["id"], at=account.now() + DAY)
    entry = balance.move_money(account, refund, -amount, category="refund")
    refund["balance_transaction"] = entry["id"]
    account.publish("refund.created", refund)

    previous = {"amount_refunded": charge["amount_refunded"]}
    charge.update(amount_refunded=charge["amount_refunded"] + amount, refunded=amount == left)
    account.publish("charge.refunded", charge, previous)
    return refund


def succeed(account: Account, refund_id: str) -> None:
    refund = account.store.get("refund", refund_id)
    if refund["status"] == "pending":
        account.publish("refund.updated", refund | {"status": "succeeded"}, {"status": "pending"})


def fail(account: Account, refund_id: str) -> Json:
    """Fail a refund, and put its money back in the balance."""
    refund = account.store.get("refund", refund_id)
    if refund["status"] == "failed":
        return refund
    previous = {"status": refund["status"]}
    entry = balance.move_money(account, refund, refund["amount"], category="refund_failure")
    refund.update(
        status="failed",
        failure_reason="expired_or_canceled_card",
        failure_balance_transaction=entry["id"],
    )
    charge = account.store.get("charge", refund["charge"])
    left = charge["amount_refunded"] - refund["amount"]
    account.store.save(charge | {"amount_refunded": left, "refunded": False})
    return account.publish("refund.failed", refund, previous)


def _refundable_charge(account: Account, params: Json) -> Json:
    store = account.store
    charge_id = params.get("charge")
    if "payment_intent" in params and not charge_id:
        intent = store.get("payment_intent", params["payment_intent"], "payment_intent")
        charge_id = intent["latest_charge"]
    elif not charge_id:
        raise ApiError("One of the following params should be provided: payment_intent or charge.")
    charge = store.get("charge", charge_id, "charge") if charge_id else None
    if charge is None or not charge["paid"]:
        raise ExecutionError("There is no successful charge to refund.")
    if charge["refunded"]:
        raise ExecutionError(
            f"Charge {charge_id} has already been refunded.", code="charge_already_refunded"
        )
    disputes = store.select("dispute", [("charge = ?", [charge_id])])
    if not all(dispute["is_charge_refundable"] for dispute in disputes):
        raise ExecutionError(
            f"Charge {charge_id} has been charged back; cannot issue a refund.",
            code="charge_disputed",
        )
    return charge
