"""The one place where an attempt's outcome is recorded.

A reply, a webhook and the sweep all end here, any number of times and in any order.
"""

import structlog

from billing import ledger, signals
from billing.gateway import Canceled, Declined, Paid
from billing.gateway.values import says_too_small
from billing.invoicing import invoices
from billing.locks import locked_attempt
from billing.models import Attempt, Card, Invoice
from billing.ops import clock
from billing.ops.jobs import leases
from billing.ops.models import Shop
from billing.payments import attempts

log = structlog.get_logger(__name__)


def settle(
    *, attempt_id: int, outcome: Paid | Declined | Canceled, shop: Shop | None = None
) -> None:
    """Record Stripe's answer for an attempt. Safe to repeat, in any order.

    A failure with no intent id settles only an attempt that never got one.
    """
    with locked_attempt(attempt_id) as attempt:
        if isinstance(outcome, Paid):
            _paid(shop or Shop.load(), attempt, outcome)
        elif attempt.resolved or outcome.intent_id != attempt.stripe_intent_id:
            return
        elif isinstance(outcome, Declined):
            _declined(shop or Shop.load(), attempt, outcome)
        else:
            _canceled(attempt)
        invoices.void_if_requested(attempt.invoice)


def _paid(shop: Shop, attempt: Attempt, payment: Paid) -> None:
    invoice = attempt.invoice
    earlier = invoices.attempts_of(invoice)
    paid = [other for other in earlier if other.state == Attempt.State.PAID]
    if any(other.stripe_intent_id == payment.intent_id for other in paid):
        return
    if attempt.stripe_intent_id not in ("", payment.intent_id):
        # Someone else confirmed an intent that we made and never used. The money is real.
        attempt = attempts.draft(shop, invoice, Attempt.Kind.OUTSIDE)
    exact = (payment.amount, payment.currency) == (invoice.total, invoice.currency)
    _record(
        attempt,
        Attempt.State.PAID,
        resolved=True,
        stripe_intent_id=payment.intent_id,
        stripe_charge_id=payment.charge_id,
        stripe_created_at=payment.created_at,
        paid_at=payment.paid_at,
        amount_received=payment.amount,
        surplus=not (invoice.is_open and exact),
    )
    for other in earlier:
        if other != attempt and not other.resolved:
            invoices.give_up(other)
    if not attempt.surplus:
        invoices.mark_paid(shop, invoice, attempt)
        return
    log.error("surplus_payment", amount=payment.amount, currency=payment.currency)
    ledger.post_surplus(shop, attempt, payment.currency)
    if invoice.is_open:
        leases.set_aside(invoice, "The provider took a different amount. Nothing more is tried.")


def _declined(shop: Shop, attempt: Attempt, decline: Declined) -> None:
    if attempt.state != Attempt.State.UNKNOWN:
        return
    # A declined intent could be confirmed again, so it is unresolved until it is seen canceled.
    _record(
        attempt, Attempt.State.DECLINED, resolved=not decline.intent_id, decline_code=decline.code
    )
    if decline.hard and attempt.card_id:
        Card.objects.filter(pk=attempt.card_id).update(refused_code=decline.code)
    invoice = attempt.invoice
    if not invoice.is_open or invoice.void_reason:
        return
    if attempt.kind == Attempt.Kind.SCHEDULED or invoice.declined_on is None:
        invoices.step_dunning(shop, invoice)
    signals.invoice_declined.send(Invoice, invoice=invoice, attempt=attempt)


def _canceled(attempt: Attempt) -> None:
    if attempt.state != Attempt.State.UNKNOWN:
        attempt.resolved = True
        attempt.save(update_fields=["resolved"])
        return
    _record(attempt, Attempt.State.ABANDONED, resolved=True)
    invoice = attempt.invoice
    if attempt.checkout_id or not invoice.is_open or invoice.void_reason:
        return
    # The card was never tried, so whoever asked for this attempt is still owed one.
    if attempt.kind != Attempt.Kind.SCHEDULED and not invoice.requested_try:
        invoice.requested_try = attempt.kind
        invoice.save(update_fields=["requested_try"])
    if says_too_small(attempt.last_error):
        leases.start_afresh(invoice)  # its next try waives it
    elif attempt.last_error != "switched_off":
        leases.back_off(invoice, attempt.last_error or "An attempt was abandoned.")


def _record(attempt: Attempt, state: Attempt.State, **columns: object) -> None:
    columns |= {"state": state, "settled_at": clock.now(), "set_aside_at": None}
    for name, value in columns.items():
        setattr(attempt, name, value)
    attempt.save(update_fields=columns if attempt.pk else None)
    log.info("attempt_settled", state=state.value, decline_code=attempt.decline_code)
