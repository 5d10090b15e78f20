"""Checkout Sessions, as the API sees them. `cardholder` pays them."""

import re

from billing.sandbox.resources import intents
from billing.sandbox.state import amounts
from billing.sandbox.state.account import DAY, Account, new_id
from billing.sandbox.state.errors import ApiError, ExecutionError, missing_param, not_modelled
from billing.sandbox.state.params import merge_metadata
from billing.sandbox.state.store import PRIVATE, Json

CHECKOUT_PATH = "/c/pay/"
SHORTEST_LIFE = 30 * 60
AS_GIVEN = (
    *("adaptive_pricing", "cancel_url", "client_reference_id", "customer", "customer_email"),
    *("locale", "submit_type", "success_url"),
)
EMPTY_AT_FIRST = (
    *("after_expiration", "allow_promotion_codes", "billing_address_collection", "client_secret"),
    *("collected_information", "consent", "consent_collection", "customer_account"),
    *("customer_details", "invoice", "payment_intent", "payment_link", "recovered_from"),
    *("setup_intent", "shipping_address_collection", "shipping_cost", "subscription"),
)
CUSTOM_TEXTS = ("after_submit", "shipping_address", "submit", "terms_of_service_acceptance")
NOT_IN_MODE = {
    "payment": ("setup_intent_data",),
    "setup": ("line_items", "payment_intent_data", "submit_type"),
}


def create(account: Account, params: Json) -> Json:
    _check(account, params)
    managed = params.get("managed_payments", {}).get("enabled", account.options.managed_payments)
    if managed:
        _check_managed(params)
    paying = params["mode"] == "payment"
    items = [_line_item(index, item) for index, item in enumerate(params.get("line_items", []))]
    currencies = {item["currency"] for item in items}
    if "currency" in params:
        currencies.add(amounts.check_currency(params["currency"]))
    if len(currencies) > 1:
        raise ApiError("All line items must have the same currency.", param="line_items")
    total = sum(item["amount_total"] for item in items) if paying else None
    if total is not None:
        currency = items[0]["currency"]
        amounts.check_amount(total, currency, account.settled(total, currency))

    session = account.new(
        "checkout.session",
        "cs_test",
        **dict.fromkeys(EMPTY_AT_FIRST),
        **{name: params.get(name) for name in AS_GIVEN},
        amount_subtotal=total,
        amount_total=total,
        automatic_tax={"enabled": False, "liability": None, "provider": None, "status": None},
        currency=next(iter(currencies), None),
        custom_fields=[],
        custom_text=dict.fromkeys(CUSTOM_TEXTS) | params.get("custom_text", {}),
        customer_creation=(
            None if "customer" in params else params.get("customer_creation", "if_required")
        ),
        expires_at=params.get("expires_at", account.now() + DAY),
        managed_payments={"enabled": managed},
        metadata=merge_metadata({}, params.get("metadata")),
        mode=params["mode"],
        payment_method_types=["card"],
        payment_status="unpaid" if paying else "no_payment_required",
        shipping_options=[],
        status="open",
        total_details=(
            {"amount_discount": 0, "amount_shipping": 0, "amount_tax": 0} if paying else None
        ),
        ui_mode="hosted_page",
    )
    session["url"] = f"{account.base_url}{CHECKOUT_PATH}{session['id']}"
    session[PRIVATE] = {"line_items": items, "intent": params.get("payment_intent_data", {})}
    # As at Stripe, a SetupIntent exists from the start, and a PaymentIntent from the first try.
    if not paying:
        session["setup_intent"] = _new_setup_intent(account, params)["id"]
    account.schedule("expire_checkout", session["id"], at=session["expires_at"])
    return account.store.save(session)


def expire(account: Account, params: Json, session_id: str) -> Json:
    session = account.store.get("checkout.session", session_id)
    if session["status"] != "open":
        raise ExecutionError(
            'Only Checkout Sessions with a status in ["open"] can be expired. This Checkout'
            f" Session has a status of `{session['status']}`."
        )
    if session["payment_intent"]:
        intent = account.store.get("payment_intent", session["payment_intent"])
        intents.mark_canceled(account, intent, "expired")
    if session["setup_intent"]:
        setup = account.store.get("setup_intent", session["setup_intent"])
        setup.update(status="canceled", cancellation_reason="abandoned", next_action=None)
        account.store.save(setup)
    session.update(status="expired", url=None)
    return account.publish("checkout.session.expired", session)


def expire_if_open(account: Account, session_id: str) -> None:
    if account.store.get("checkout.session", session_id)["status"] == "open":
        expire(account, {}, session_id)


def _check(account: Account, params: Json) -> None:
    for name in ("mode", "success_url"):
        if name not in params:
            raise missing_param(name)
    mode = params["mode"]
    if mode not in NOT_IN_MODE:
        raise not_modelled(f"{mode} mode", "mode")
    if params.get("ui_mode", "hosted_page") != "hosted_page":
        raise not_modelled("embedded Checkout", "ui_mode")
    if params.get("payment_intent_data", {}).get("capture_method") == "manual":
        raise not_modelled("manual capture", "payment_intent_data[capture_method]")
    for name in NOT_IN_MODE[mode]:
        if name in params:
            raise ApiError(f"You cannot pass `{name}` in `{mode}` mode.", param=name)
    if mode == "payment" and "line_items" not in params:
        raise missing_param("line_items")
    if mode == "setup" and not params.keys() & {"currency", "payment_method_types"}:
        raise missing_param("currency")
    for name in ("success_url", "cancel_url"):
        if name in params and not re.fullmatch(r"https?://[^\s/]\S*", params[name]):
            raise ApiError("Not a valid URL", code="url_invalid", param=name)
    if "customer_email" in params and not re.fullmatch(r"\S+@\S+", params["customer_email"]):
        raise ApiError("Invalid email address.", code="email_invalid", param="customer_email")
    if "customer" in params:
        for name in ("customer_email", "customer_creation"):
            if name in params:
                raise ApiError(f"You may only specify one of these parameters: customer, {name}.")
        account.store.get("customer", params["customer"], "customer")
    if len(params.get("client_reference_id", "")) > 200:
        raise ApiError("Must be at most 200 characters.", param="client_reference_id")
    for name, text in params.get("custom_text", {}).items():
        if len(text["message"]) > 1200:
            raise ApiError("Must be at most 1200 characters.", param=f"custom_text[{name}]")
    life = params["expires_at"] - account.now() if "expires_at" in params else DAY
    if not SHORTEST_LIFE <= life <= DAY:
        raise ApiError(
            "The `expires_at` timestamp must be between 30 minutes and 24 hours from Checkout"
            " Session creation.",
            param="expires_at",
        )


def _check_managed(params: Json) -> None:
    """Refuse what Managed Payments rules out, since Stripe then picks ways to pay and taxes."""
    way_out = "Managed Payments is on. Pass managed_payments[enabled]=false to do without it."
    if params["mode"] == "setup":
        raise ApiError(f"`setup` mode is not available. {way_out}", param="mode")
    for name in ("payment_method_types", "payment_method_configuration"):
        if name in params:
            raise ApiError(f"You cannot pass `{name}`. {way_out}", param=name)
    for index, item in enumerate(params["line_items"]):
        if "tax_code" not in item.get("price_data", {}).get("product_data", {}):
            raise ApiError(f"A product has no tax code. {way_out}", param=f"line_items[{index}]")


def _line_item(index: int, item: Json) -> Json:
    param = f"line_items[{index}]"
    price = item.get("price_data", {})
    if "product_data" not in price or "unit_amount" not in price or "recurring" in price:
        raise not_modelled("line items but one-off price_data with product_data", param)
    if "quantity" not in item:
        raise missing_param(f"{param}[quantity]")
    if item["quantity"] < 1 or price["unit_amount"] < 0:
        raise ApiError("Quantity must be positive, and unit_amount not negative.", param=param)
    total = price["unit_amount"] * item["quantity"]
    return {
        "id": new_id("li"),
        "object": "item",
        "amount_discount": 0,
        "amount_subtotal": total,
        "amount_tax": 0,
        "amount_total": total,
        "currency": amounts.check_currency(price["currency"]),
        "description": price["product_data"]["name"],
        "price": None,
        "quantity": item["quantity"],
        PRIVATE: {"detail": price["product_data"].get("description", "")},
    }


def _new_setup_intent(account: Account, params: Json) -> Json:
    data = params.get("setup_intent_data", {})
    setup = account.new(
        "setup_intent",
        "seti",
        **dict.fromkeys(("application", "cancellation_reason", "last_setup_error", "mandate")),
        **dict.fromkeys(("latest_attempt", "next_action", "on_behalf_of", "payment_method")),
        customer=params.get("customer"),
        description=data.get("description"),
        metadata=merge_metadata({}, data.get("metadata")),
        payment_method_types=["card"],
        status="requires_payment_method",
        usage="off_session",
    )
    setup["client_secret"] = new_id(f"{setup['id']}_secret")
    return account.store.save(setup)
