"""What news from below means for a subscription. These run inside the sender's transaction."""

from datetime import date, datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.dispatch import receiver

from billing import signals
from billing.gateway import Paid
from billing.models import Attempt, Card, Checkout, Dispute, Invoice, Refund
from billing.ops import audit, ids
from billing.ops.audit import SYSTEM
from billing.ops.db.compiled import Compiled
from billing.ops.models import Shop
from billing.payments import declines
from fulfillment import signals as parcel_signals
from fulfillment.models import Shipment
from fulfillment.parcels import release, shipments
from fulfillment.parcels.shipments import Box
from fulfillment.roasting import roast_days
from subscriptions import notice_kinds, notices
from subscriptions.catalog import discounts
from subscriptions.changes import card_pages
from subscriptions.lifecycle import cycles, dispute_holds, ending, holds, prepaid, renewals
from subscriptions.locks import locked_subscription
from subscriptions.models import Cycle, Subscription
from subscriptions.notice_kinds import Notice
from subscriptions.sales import gifts, signups

State = Subscription.State


@Compiled
def _cycle(invoice_id: int) -> QuerySet[Cycle]:
    return Cycle.objects.select_related("subscription__shipping_method").filter(invoice=invoice_id)


@receiver(signals.invoice_paid)
def invoice_paid(
    shop: Shop, invoice: Invoice, new_card: Card | None, taken_at: datetime | None, **_: object
) -> None:
    if invoice.purpose == Invoice.Purpose.GIFT:
        gifts.paid(shop, invoice)
        return
    cycle = _cycle.get(invoice.pk)
    subscription = cycle.subscription
    parcels: dict[str, Any] = {
        "purpose": Shipment.Purpose.SUBSCRIPTION,
        "invoice": invoice,
        "reference": subscription.public_id,
        "boxes": [Box.from_json(box) for box in cycle.boxes],
        "to": subscription.destination,
    }
    if invoice.purpose == Invoice.Purpose.IMPORTED:
        shipments.create(first_on=None, **parcels)
        return
    subscription.open_invoice = None
    discounts.use_up(subscription, len(cycle.boxes))
    if new_card:
        subscription.card = new_card
    if shop.today() > cycle.starts_on:
        cycles.keep_gap(shop, subscription)
    subscription.paid_until = cycle.ends_on
    if shop.today() > cycle.ends_on - timedelta(days=shop.minimum_gap_days):
        subscription.paid_until = cycles.period_end(shop, subscription, cycle.starts_on)
    following = subscription.paused_from or subscription.renews_on
    if invoice.void_reason == Invoice.VoidReason.SKIPPED and following:
        reason = f"{invoice} was paid before it could be skipped."
        audit.record(SYSTEM, "skipped", subscription, reason=reason, renews_on=following)
        cycles.skip_date(subscription, following)
    roast_day = roast_days.open_batch(shop)
    shipments.create(first_on=roast_day, **parcels)
    if not (taken_at and release.keep_back_if_it_may_have_shipped(shop, invoice, taken_at)):
        renewals.pass_over_until(shop, subscription, roast_day.cutoff_at)
    if (invoice.on_hold or subscription.hold) and holds.undecided(subscription).exists():
        shipments.keep_back(invoice.shipments.all(), Shipment.Problem.DISPUTED)
    if subscription.state == State.PAST_DUE:
        subscription.recover(SYSTEM, f"{invoice} was paid.")
    if len(cycle.boxes) > 1:
        if not subscription.is_running:
            prepaid.end_pause(shop, subscription)
        prepaid.run_to_the_end(subscription, len(cycle.boxes) - 1)
    if subscription.paid_until >= (subscription.ends_on or date.max):
        ending.end_term(shop, subscription)
    ending.expire_if_run_out(shop, subscription)
    subscription.save()
    notices.queue(
        notices.RECEIPT,
        subscription,
        about=invoice.public_id,
        urgent=cycle.period == 0,
        invoice_id=invoice.pk,
    )


@receiver(signals.invoice_declined)
def invoice_declined(invoice: Invoice, attempt: Attempt, **_: object) -> None:
    subscription = _cycle.get(invoice.pk).subscription
    if subscription.state == State.ACTIVE:
        why = declines.for_staff(attempt.decline_code)
        subscription.fall_past_due(SYSTEM, f"{invoice} was declined: {why}.")
        subscription.save()
    # Urgent, or it would wait behind the same morning's reminders.
    notices.queue(
        notices.PAYMENT_FAILED,
        subscription,
        about=attempt.public_id,
        urgent=True,
        attempt_id=attempt.pk,
    )


@receiver(signals.invoice_voided)
def invoice_voided(invoice: Invoice, **_: object) -> None:
    shop = Shop.load()
    subscription = _cycle.get(invoice.pk).subscription
    subscription.open_invoice = None
    cycles.keep_gap(shop, subscription)
    if invoice.void_reason == Invoice.VoidReason.GRACE_ENDED:
        subscription.ending = Subscription.Ending.UNPAID
        ending.expire(shop, subscription, SYSTEM, f"Grace ended with {invoice} unpaid.")
        notices.queue_ended(shop, subscription)
    elif subscription.state == State.PAST_DUE:
        subscription.recover(SYSTEM, f"The unpaid box, {invoice}, was skipped.")
    ending.expire_if_run_out(shop, subscription)
    subscription.save()


@receiver(signals.checkout_completed)
def checkout_completed(checkout: Checkout, card: Card, payment: Paid | None, **_: object) -> None:
    if checkout.purpose == Checkout.Purpose.SIGNUP:
        signups.complete(checkout=checkout, card=card, payment=payment)
    elif checkout.purpose == Checkout.Purpose.SAVE_CARD:
        card_pages.complete(checkout=checkout, card=card)


@receiver(signals.refund_changed)
def refund_changed(refund: Refund, **_: object) -> None:
    facts: dict[str, Any] = {"about": refund.public_id, "refund_id": refund.pk}
    if cycle := _cycle.first(refund.invoice_id):
        notices.queue(notices.REFUNDED, cycle.subscription, **facts)
    else:
        notices.queue_for_gift(notices.REFUNDED, refund.invoice.gift, **facts)


@receiver(signals.dispute_changed)
def dispute_changed(dispute: Dispute, was: str, **_: object) -> None:
    dispute_holds.follow(dispute, was=was)


def _tell_of(notice: Notice, shipment: Shipment, about: str = "", **facts: Any) -> None:
    subscription = Subscription.objects.get(public_id=shipment.reference)
    notices.queue(
        notice, subscription, about=shipment.public_id + about, shipment_id=shipment.pk, **facts
    )


@receiver(parcel_signals.shipment_shipped)
def shipped(shipment: Shipment, **_: object) -> None:
    _tell_of(notice_kinds.SHIPPED, shipment)


@receiver(parcel_signals.shipment_replaced)
def replaced(shipment: Shipment, **_: object) -> None:
    _tell_of(notice_kinds.REPLACEMENT, shipment)


@receiver(parcel_signals.shipment_amended)
def amended(shipment: Shipment, short: str, **_: object) -> None:
    _tell_of(notice_kinds.AMENDED, shipment, f":{ids.token(6)}", short=short)


@receiver(parcel_signals.shipment_returned)
def returned(shipment: Shipment, **_: object) -> None:
    # A gift's parcel is under its buyer's lock.
    named = Subscription.objects.get(public_id=shipment.reference)
    with locked_subscription(named.pk) as subscription:
        if subscription.address == shipment.address:  # or else it has moved since
            holds.doubt_address(subscription, SYSTEM, f"{shipment} came back.", doubted=True)
            _tell_of(notice_kinds.RETURNED, shipment)
