"""The ordinary work that waits for each role. What has gone wrong is in `monitoring.attention`."""

from collections.abc import Iterator
from datetime import date, timedelta

from django.db.models import Count, Sum
from django.urls import reverse

from billing.accounting import month_close
from billing.accounting.reconciliation import payouts
from billing.models import Invoice, LedgerEntry, Payout
from billing.ops import clock
from billing.ops.admin.columns import list_url
from billing.ops.days import in_full
from billing.ops.models import Shop
from fulfillment.models import RoastDay, Shipment
from subscriptions.models import Subscription
from subscriptions.staff.roastery import sheets

GRACE_ENDS_WITHIN = timedelta(days=2)
# The permission to do it, how many there are, what to do, and where.
Work = tuple[str, int, str, str]


def waiting(shop: Shop) -> Iterator[Work]:
    yield from _support(shop)
    yield from _roastery(shop)
    yield from _finance(shop)


def _support(shop: Shop) -> Iterator[Work]:
    may = "subscriptions.change_subscription"
    returned = Subscription.objects.filter(hold=Subscription.Hold.RETURNED).not_ended()
    url = list_url(
        Subscription,
        hold__exact=Subscription.Hold.RETURNED,
        state__in="active,past_due,canceled_pending",
    )
    yield may, returned.count(), "Addresses to confirm, after a parcel came back.", url
    soon = shop.today() + GRACE_ENDS_WITHIN
    ending = Invoice.objects.filter(state="open", grace_ends_on__lte=soon)
    url = list_url(Invoice, state__exact="open", grace_ends_on__lte=soon)
    yield may, ending.count(), "Unpaid boxes whose subscription ends within two days.", url


def _roastery(shop: Shop) -> Iterator[Work]:
    may = "fulfillment.change_shipment"
    for name, rows, words in (
        ("pull", Shipment.objects.to_pull(), "Parcels to pull."),
        ("pickups", Shipment.objects.pickups(), "Pickups to hand over."),
    ):
        yield may, rows.count(), words, list_url(Shipment, list=name)
    ready = Shipment.objects.ready().filter(pickup=False).values_list("roast_day__on")
    for day, count in ready.annotate(n=Count("*")).order_by("roast_day__on"):
        words = f"Parcels to pack and ship for {in_full(day)}."
        yield may, count, words, reverse("roast-day", args=[day])
    soon = RoastDay.objects.filter(cutoff_at__lt=clock.now() + timedelta(days=1))
    unassigned = sheets.unassigned().filter(shipment__roast_day__in=soon).order_by()
    for day, count in unassigned.values_list("shipment__roast_day__on").annotate(Sum("quantity")):
        words = f"Roaster's-choice bags with no coffee for {in_full(day)}."
        yield "fulfillment.plan_roasts", count, words, reverse("roast-day", args=[day])


def _finance(shop: Shop) -> Iterator[Work]:
    words, url = "Payouts to tick against the statement.", list_url(Payout, ticked="no")
    yield "billing.change_payout", payouts.unticked().count(), words, url
    unclosed = LedgerEntry.objects.filter(
        booked_on__gt=month_close.closed_until() or date.min,
        booked_on__lt=shop.today().replace(day=1),
    )
    if first := unclosed.order_by("booked_on").values_list("booked_on", flat=True).first():
        months = (shop.today().year - first.year) * 12 + shop.today().month - first.month
        yield "billing.close_month", months, "Months to close.", reverse("next-to-close")
