"""Boxes that are paid for ahead. Each renewal date takes the next one, in the place of a charge.

So skipping, pausing and rescheduling need to know nothing of them.
"""

from datetime import date

from django.db.models import Exists, OuterRef, QuerySet

from billing.ops import audit
from billing.ops.audit import SYSTEM
from billing.ops.models import Shop
from fulfillment.models import Shipment, ShipmentLine
from fulfillment.parcels import shipments
from fulfillment.parcels.shipments import BoxLine
from fulfillment.roasting import roast_days
from subscriptions import notices
from subscriptions.catalog import quotes
from subscriptions.lifecycle import cycles
from subscriptions.locks import locked_subscription
from subscriptions.models import Subscription

OWES = Exists(Shipment.objects.owed().filter(reference=OuterRef("public_id")))


def owed(subscription: Subscription) -> QuerySet[Shipment]:
    return Shipment.objects.owed().filter(reference=subscription.public_id).order_by("id")


def send(shop: Shop, subscription: Subscription, parcel: Shipment, *, on: date) -> bool:
    """Give it the next roast day. False if some of it is sold out and has no substitute.

    The caller holds the customer's lock.
    """
    lines = list(parcel.lines.all())
    contents = quotes.contents(quotes.items_from(list(map(BoxLine.of, lines))))
    whole = all(new for _, new in contents.missing)
    if contents.missing:
        missing = [(old, new) for old, new in contents.missing if whole or not new]
        notices.queue_sold_out(subscription, missing, on=on, skipped=not whole)
    if not whole:
        return False
    for item in contents.selections if contents.missing else ():
        stale = ShipmentLine.objects.filter(shipment=parcel, item=item.public_id)
        stale.exclude(sku=item.variant.sku).update(
            packed_sku=item.variant.sku,
            packed_name=item.variant.product.name,
            roast=str(item.roast or ""),
            substituted=True,
        )
    shipments.schedule(parcel, roast_days.open_batch(shop))
    audit.record(SYSTEM, "scheduled", parcel, renews_on=on)
    return True


def run_to_the_end(subscription: Subscription, boxes: int) -> None:
    """With so many owed, what is paid for lasts until the date after the last of them."""
    if subscription.renews_on:
        subscription.paid_until = subscription.schedule.dates(subscription.renews_on, boxes + 1)[-1]


def end_pause(shop: Shop, subscription: Subscription) -> None:
    """Once it is canceled, nothing could end a pause that has no date."""
    if subscription.renews_on is None:
        subscription.renews_on, subscription.paused_from = subscription.paused_from, None
        cycles.keep_gap(shop, subscription)


def doubt(shop: Shop, parcel: Shipment) -> None:
    """After a restore: it may have gone since the backup was made, so staff have to say."""
    Shipment.objects.filter(pk=parcel.pk).update(problem=Shipment.Problem.MAY_HAVE_SHIPPED)
    shipments.schedule(parcel, roast_days.open_batch(shop))


def doubt_those_that_were_due(shop: Shop, *, before: date) -> None:
    """A prepaid box leaves no payment behind by which a restored database could learn of it."""
    rows = Subscription.objects.filter(OWES, hold="", renews_on__lt=before)
    for subscription_id in rows.values_list("pk", flat=True):
        with locked_subscription(subscription_id) as subscription:
            for parcel in owed(subscription):
                if (day := subscription.renews_on) and day < before:
                    doubt(shop, parcel)
                    subscription.renews_on = subscription.schedule.after(day)
            subscription.save()
