"""Disputes, which withdraw the money and a fee, and inquiries, which don't."""

from billing.sandbox.resources import balance
from billing.sandbox.state.account import DAY, Account
from billing.sandbox.state.errors import ApiError
from billing.sandbox.state.store import Json

FEE = 1500
# What each status can become. "prevented" moves no money: an inquiry has been blocked, and the shop
# keeps the payment, or a chargeback has been settled by leaving it with the cardholder.
CLOSINGS = {
    "needs_response": ("under_review", "won", "lost", "prevented"),
    "under_review": ("won", "lost"),
    "warning_needs_response": (
        "warning_under_review",
        "warning_closed",
        "needs_response",
        "prevented",
    ),
    "warning_under_review": ("warning_closed", "needs_response"),
    # Banks occasionally change their minds.
    "lost": ("won",),
}


def open_dispute(account: Account, charge_id: str, *, inquiry: bool = False) -> Json:
    charge = account.store.get("charge", charge_id)
    if not charge["paid"]:
        raise ApiError(f"Charge {charge_id} failed, so it cannot be disputed.")
    account.store.save(charge | {"disputed": True})
    dispute = account.new(
        "dispute",
        "du",
        **{name: charge[name] for name in ("amount", "currency", "payment_intent")},
        balance_transactions=[],
        charge=charge_id,
        enhanced_eligibility_types=[],
        evidence={"enhanced_evidence": {}},
        evidence_details={
            "due_by": (account.now() // DAY + 10) * DAY - 1,
            "enhanced_eligibility": {},
            "has_evidence": False,
            "past_due": False,
            "submission_count": 0,
        },
        is_charge_refundable=inquiry,
        metadata={},
        payment_method_details={
            "type": "card",
            "card": {
                "brand": "visa",
                "case_type": "inquiry" if inquiry else "chargeback",
                "network": "visa",
                "network_reason_code": "10.4",
            },
        },
        reason="fraudulent",
        status="warning_needs_response" if inquiry else "needs_response",
    )
    if inquiry:
        return account.publish("charge.dispute.created", dispute)
    dispute["balance_transactions"].append(_withdraw(account, dispute))
    account.publish("charge.dispute.created", dispute)
    return account.publish("charge.dispute.funds_withdrawn", dispute)


def _withdraw(account: Account, dispute: Json) -> Json:
    return balance.move_money(account, dispute, -dispute["amount"], category="dispute", fee=FEE)


def close_dispute(account: Account, dispute_id: str, status: str) -> Json:
    dispute = account.store.get("dispute", dispute_id)
    previous = {"status": dispute["status"]}
    if status not in CLOSINGS.get(dispute["status"], ()):
        raise ApiError(f"A dispute that is {dispute['status']} cannot close as {status}.")
    dispute["status"] = status
    card = dispute["payment_method_details"]["card"]
    if status == "needs_response":
        dispute["is_charge_refundable"], card["case_type"] = False, "chargeback"
        dispute["balance_transactions"].append(_withdraw(account, dispute))
        account.publish("charge.dispute.funds_withdrawn", dispute)
    if status in ("needs_response", "under_review", "warning_under_review"):
        return account.publish("charge.dispute.updated", dispute, previous)
    if status == "prevented":
        card["case_type"] = "resolution" if dispute["balance_transactions"] else "block"
    if status == "won":
        dispute["is_charge_refundable"] = True
        dispute["balance_transactions"].append(
            balance.move_money(account, dispute, dispute["amount"], category="dispute_reversal")
        )
        account.publish("charge.dispute.funds_reinstated", dispute)
    return account.publish("charge.dispute.closed", dispute, previous)
