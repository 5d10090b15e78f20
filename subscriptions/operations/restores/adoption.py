"""Giving a forgotten payment back its subscription, invoice and shipment."""

from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import structlog
from django.db import InterfaceError, OperationalError, transaction

from billing import ledger
from billing.bills import Bill, Line, Tax
from billing.gateway import CardDetails, Paid
from billing.invoicing import credits, invoices
from billing.locks import locked_customer
from billing.models import Attempt, Card, Customer, ForgottenPayment, Invoice
from billing.ops import audit
from billing.ops.audit import SYSTEM
from billing.ops.models import Shop
from billing.payments import attempts, cards
from billing.payments.settlement import settle
from fulfillment.models import Shipment
from subscriptions.catalog import quotes
from subscriptions.catalog.quotes import Quote
from subscriptions.lifecycle import cycles, monthly_revenue, prepaid, renewals
from subscriptions.locks import locked_subscription
from subscriptions.models import Arrival, Gift, Signup, Subscription
from subscriptions.operations.restores import choices
from subscriptions.sales import gifts, order_notes, signups

State = ForgottenPayment.State

log = structlog.get_logger(__name__)


def adopt(payment_id: int) -> None:
    """Take the oldest payment first: each one moves its subscription on."""
    with transaction.atomic():
        payment = ForgottenPayment.objects.select_for_update().get(pk=payment_id)
        if payment.state != State.WAITING:
            return
        shop = Shop.load()
        try:
            with transaction.atomic():
                payment.invoice, payment.state = _place(shop, payment), State.ADOPTED
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            log.error("payment_not_adopted", intent=payment.stripe_intent_id)
            _leave_to_staff(shop, payment, f"{type(error).__name__}: {error}")
        payment.save()


def _place(shop: Shop, payment: ForgottenPayment) -> Invoice:
    if known := Attempt.objects.filter(stripe_intent_id=payment.stripe_intent_id).first():
        return known.invoice
    named = Subscription.objects.filter(public_id=payment.metadata["subscription"]).first()
    if bought := Invoice.objects.filter(gift__signup__reserved_id=payment.metadata["subscription"]):
        with locked_customer(invoices=bought[0].pk) as customer:
            card = cards.remember(customer, CardDetails(**payment.card), from_guest=True)
            return _settle(shop, payment, bought[0], card)
    if named is None:
        return _adopt_signup(shop, payment)
    with locked_subscription(named.pk) as subscription:
        card = cards.remember(subscription.customer, CardDetails(**payment.card))
        cycle = subscription.cycles.filter(period=payment.metadata["period"]).first()
        if cycle:
            return _settle(shop, payment, cycle.invoice, card)
        return _adopt_renewal(shop, payment, subscription, card)


def _adopt_signup(shop: Shop, payment: ForgottenPayment) -> Invoice:
    if payment.metadata["period"] != "0":
        raise LookupError("The subscription's signup was not found.")
    signup = Signup.objects.filter(reserved_id=payment.metadata["subscription"]).first()
    signup = signup or order_notes.rebuild(
        shop, payment.metadata, paid_at=payment.paid_at, total=payment.amount
    )
    buyer, gift = signup.customer, getattr(signup, "gift", None)
    if buyer is None:
        buyer, _ = Customer.objects.get_or_create(
            email=signup.email, defaults={"name": gift.sender if gift else signup.name}
        )
    with locked_customer(pk=buyer.pk) as customer:
        card = cards.remember(customer, CardDetails(**payment.card), from_guest=True)
        if gift:
            return _reopen_gift(shop, payment, gift, card)
        subscription = signups.subscribe(signup, card, on=shop.date_of(payment.paid_at))
        return _reopen(shop, payment, subscription, card, starts_on=subscription.anchor_on)


def _reopen_gift(shop: Shop, payment: ForgottenPayment, gift: Gift, card: Card) -> Invoice:
    if Bill.from_json(gift.signup.bill).total != payment.amount:
        raise LookupError("The gift's price has changed since the backup was made.")
    invoice = _settle(shop, payment, gifts.bill(shop, gift, card.customer, card=card), card)
    if gift.send_on <= shop.today():
        invoice.shipments.update(problem=Shipment.Problem.MAY_HAVE_SHIPPED)
    return invoice


def _adopt_renewal(
    shop: Shop, payment: ForgottenPayment, subscription: Subscription, card: Card
) -> Invoice:
    starts_on = date.fromisoformat(payment.metadata["renewal_date"])
    choices.apply_before_renewal(shop, subscription, starts_on)
    if subscription.open_invoice:
        # A later period was billed, so this one must have been skipped.
        invoices.request_void(subscription.open_invoice, Invoice.VoidReason.SKIPPED)
        subscription.refresh_from_db()
    if subscription.state == Subscription.State.EXPIRED:
        raise LookupError("The subscription has ended.")
    if subscription.schedule.unskipped.on_or_after(starts_on) != starts_on:
        subscription.anchor_on, subscription.skipped_on = starts_on, []
    if not subscription.is_live:  # it went live after the backup was made
        subscription.hold = ""
        Arrival.objects.filter(subscription=subscription).update(live_at=payment.paid_at)
        monthly_revenue.take_note(shop, subscription)
    # A new term was charged, so the boxes of the last one have gone.
    for parcel in prepaid.owed(subscription):
        prepaid.doubt(shop, parcel)
    subscription.period = int(payment.metadata["period"])
    return _reopen(shop, payment, subscription, card, starts_on=starts_on)


def _reopen(
    shop: Shop, payment: ForgottenPayment, subscription: Subscription, card: Card, starts_on: date
) -> Invoice:
    """Issue the invoice again, as nearly as can be told, and settle it."""
    items = renewals.take_up_prices(shop, subscription, starts_on)
    contents = replace(quotes.contents(items), selections=items)
    quote = quotes.for_contents(shop, subscription, contents)
    credit = int(payment.metadata.get("credit", 0))
    if "credit_left" in payment.metadata:
        left = int(payment.metadata["credit_left"])
        credits.set_after_restore(shop, subscription.customer, credit + left)
    paid = payment.amount + credit
    as_expected = (quote.bill.total, quote.bill.currency) == (paid, payment.currency)
    if not as_expected:
        quote = _at_the_amount_paid(quote, payment, paid)
    subscription.items.filter(once=True).delete()
    subscription.card = card
    paid_on = shop.date_of(payment.paid_at)
    gap = timedelta(days=shop.minimum_gap_days if paid_on > starts_on else 1)
    following = subscription.schedule.on_or_after(max(paid_on, starts_on) + gap)
    if subscription.is_paused(following):
        subscription.paused_from = following
    else:
        subscription.renews_on = following
        subscription.paused_from = subscription.paused_until = None
    paid_until = subscription.schedule.dates(following, subscription.term_boxes)[-1]
    dates = {"renews_on": subscription.renews_on, "paid_until": paid_until}
    number = payment.metadata.get("number")
    invoice = cycles.open_cycle(
        shop,
        subscription,
        purpose=Invoice.Purpose.RENEWAL if subscription.period else Invoice.Purpose.SIGNUP,
        starts_on=starts_on,
        bill=credits.less(quote.bill, credit),
        boxes=quote.boxes_json(),
        number=int(number) if number and not Invoice.objects.filter(pk=number).exists() else None,
    )
    _settle(shop, payment, invoice, card)
    # Settling took it for a late payment, and moved the schedule on from today.
    Subscription.objects.filter(pk=subscription.pk).update(**dates)
    if not as_expected:
        invoice.shipments.update(problem=Shipment.Problem.CONTENTS_UNKNOWN)
    return invoice


def _at_the_amount_paid(quote: Quote, payment: ForgottenPayment, paid: int) -> Quote:
    """The box or its prices changed after the backup. Only the total and its tax are known."""
    tax = int(payment.metadata.get("tax", 0))
    unknown_rate = Tax(
        name="Tax",
        jurisdiction="",
        percent=Decimal(0),
        included=True,
        taxable=paid - tax,
        amount=tax,
    )
    line = Line(kind="item", description="Subscription box", unit_price=paid)
    bill = Bill(currency=payment.currency, lines=(line,), taxes=(unknown_rate,) if tax else ())
    return replace(quote, bill=bill)


def _settle(shop: Shop, payment: ForgottenPayment, invoice: Invoice, card: Card) -> Invoice:
    attempt = attempts.draft(shop, invoice, Attempt.Kind.ADOPTED)
    attempt.card = card
    attempt.save()
    paid = Paid(
        intent_id=payment.stripe_intent_id,
        charge_id=payment.stripe_charge_id,
        amount=payment.amount,
        currency=payment.currency,
        created_at=payment.paid_at,
        paid_at=payment.paid_at,
    )
    was_open = invoice.is_open
    settle(attempt_id=attempt.pk, outcome=paid)
    if was_open:
        Subscription.objects.filter(cycles__invoice=invoice).update(card=card)
    audit.record(SYSTEM, "adopted", invoice, reason="It was paid after the backup was made.")
    return invoice


def _leave_to_staff(shop: Shop, payment: ForgottenPayment, problem: str) -> None:
    payment.invoice, payment.state, payment.problem = None, State.UNPLACED, problem
    ledger.post_unplaced(shop, payment)
    named = Subscription.objects.filter(public_id=payment.metadata.get("subscription", "")).first()
    if named:
        # Renewing it could charge for that period again.
        choices.hold(named.pk, f"{payment} could not be adopted. {problem}")
