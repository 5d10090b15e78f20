"""The only code that calls Stripe. It takes and returns frozen values.

No function here raises for anything that the provider does: a call that fails returns `Unknown`.
"""

from billing.gateway.checkouts import (
    checkout_params,
    create_checkout,
    expire_checkout,
    read_checkout,
)
from billing.gateway.intents import (
    cancel_intent,
    confirm_intent,
    create_intent,
    intent_params,
    read_intent,
)
from billing.gateway.leftovers import list_intents, list_open_checkouts
from billing.gateway.limiter import customer_waiting
from billing.gateway.payloads import card_from, event_from, outcome_from
from billing.gateway.records import list_events, list_payments, read_charge, read_payment
from billing.gateway.signatures import BadWebhookError, verified_event
from billing.gateway.values import (
    Canceled,
    CardDetails,
    CheckoutComplete,
    CheckoutExpired,
    CheckoutOpen,
    CheckoutOutcome,
    Declined,
    Event,
    IntentRecord,
    NeedsAuthentication,
    Outcome,
    Page,
    Paid,
    PaymentRecord,
    Snapshot,
    Unconfirmed,
    Unknown,
)

__all__ = [
    "BadWebhookError",
    "Canceled",
    "CardDetails",
    "CheckoutComplete",
    "CheckoutExpired",
    "CheckoutOpen",
    "CheckoutOutcome",
    "Declined",
    "Event",
    "IntentRecord",
    "NeedsAuthentication",
    "Outcome",
    "Page",
    "Paid",
    "PaymentRecord",
    "Snapshot",
    "Unconfirmed",
    "Unknown",
    "cancel_intent",
    "card_from",
    "checkout_params",
    "confirm_intent",
    "create_checkout",
    "create_intent",
    "customer_waiting",
    "event_from",
    "expire_checkout",
    "intent_params",
    "list_events",
    "list_intents",
    "list_open_checkouts",
    "list_payments",
    "outcome_from",
    "read_charge",
    "read_checkout",
    "read_intent",
    "read_payment",
    "verified_event",
]
