"""Paying a Checkout Session. The card form and the control API both end here."""

from dataclasses import dataclass
from typing import Literal

from billing.sandbox.resources import cards, customers, intents
from billing.sandbox.state.account import Account
from billing.sandbox.state.store import PRIVATE, Json, public

AUTHENTICATION_FAILED = (
    "We are unable to authenticate your payment method. Try again or use another."
)


@dataclass(frozen=True)
class Result:
    outcome: Literal["paid", "saved", "declined", "authenticate", "expired", "complete"]
    message: str = ""


def pay(
    account: Account,
    session_id: str,
    number: str,
    *,
    authenticated: bool | None,
    expiry: tuple[int, int] | None = None,
) -> Result:
    """Try a card; `authenticated` is None until the cardholder has answered the bank.

    The caller's transaction makes the status check and the charge one step, so two posts at
    once pay once.
    """
    session = account.store.get("checkout.session", session_id)
    if session["status"] != "open":
        return Result(session["status"])
    card = cards.by_number(number)
    method = customers.new_method(
        account, card, expiry and customers.check_expiry(account, *expiry)
    )
    method["billing_details"]["email"] = email_of(account, session)
    account.store.save(method)
    if card.authenticates == "never":
        authenticated = True
    step = _charge if session["mode"] == "payment" else _save
    result = step(account, session, method, authenticated)
    if result.outcome in ("paid", "saved"):
        details = {
            **dict.fromkeys(("business_name", "individual_name", "name", "phone")),
            "address": customers.NO_ADDRESS,
            "email": method["billing_details"]["email"],
            "tax_exempt": "none",
            "tax_ids": [],
        }
        session.update(status="complete", url=None, customer_details=details)
        account.publish("checkout.session.completed", session)
    else:
        account.store.save(session)
    return result


def email_of(account: Account, session: Json) -> str | None:
    email: str | None = session["customer_email"]
    if session["customer"]:
        email = account.store.get("customer", session["customer"])["email"]
    return email


def _charge(account: Account, session: Json, method: Json, authenticated: bool | None) -> Result:
    if session["payment_intent"]:
        intent = account.store.get("payment_intent", session["payment_intent"])
    else:
        params = session[PRIVATE]["intent"] | {
            "amount": session["amount_total"],
            "currency": session["currency"],
            "customer": session["customer"],
        }
        intent = intents.new_intent(account, params, checkout_id=session["id"])
        session["payment_intent"] = intent["id"]
    if authenticated is None:
        intents.ask_to_authenticate(account, intent, method)
        return Result("authenticate")
    if not authenticated:
        intents.mark_failed(account, intent, method, _authentication_failure(intent))
        return Result("declined", AUTHENTICATION_FAILED)
    if decline := customers.behaviour(method).decline:
        intents.authorize(account, intent, method, decline)
        return Result("declined", decline.message)
    intent["customer"] = _customer_on_success(account, session)
    intents.authorize(account, intent, method, None)
    session["payment_status"] = "paid"
    return Result("paid")


def _save(account: Account, session: Json, method: Json, authenticated: bool | None) -> Result:
    setup = account.store.get("setup_intent", session["setup_intent"])
    setup.update(next_action=None, last_setup_error=None, payment_method=method["id"])
    decline = customers.behaviour(method).decline_on_saving
    if authenticated is None:
        setup.update(status="requires_action", next_action={"type": "use_stripe_sdk"})
        result = Result("authenticate")
    elif decline or not authenticated:
        error = decline.as_error() if decline else _authentication_failure(setup)
        setup.update(
            status="requires_payment_method",
            payment_method=None,
            last_setup_error=error | {"payment_method": public(method)},
        )
        result = Result("declined", error["message"])
    else:
        method["customer"] = _customer_on_success(account, session)
        method[PRIVATE]["set_up"] = True
        account.store.save(method)
        setup.update(status="succeeded", customer=method["customer"])
        result = Result("saved")
    account.store.save(setup)
    return result


def _authentication_failure(intent: Json) -> Json:
    return {
        "type": "invalid_request_error",
        "code": f"{intent['object']}_authentication_failure",
        "message": AUTHENTICATION_FAILED,
    }


def _customer_on_success(account: Account, session: Json) -> str | None:
    if session["customer_creation"] == "always":
        customer = customers.create_customer(account, {"email": session["customer_email"]})
        session["customer"] = customer["id"]
    customer_id: str | None = session["customer"]
    return customer_id
