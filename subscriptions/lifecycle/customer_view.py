"""A subscription as its customer sees it: what is coming, when, and for how much.

An outlook holds all that it shows, so reading one costs no further query.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from django.db.models import QuerySet

from billing.address import Address
from billing.bills import Bill
from billing.invoicing import credits
from billing.models import Invoice
from billing.ops import clock
from billing.ops.db.compiled import Compiled
from billing.ops.models import Shop
from billing.payments import pay_now
from billing.payments.pay_now import Standing
from fulfillment.models import Shipment
from fulfillment.parcels import shipments
from fulfillment.parcels.shipments import Box, BoxLine
from fulfillment.roasting.roast_days import RoastCalendar, Slot
from subscriptions.catalog import discounts, quotes
from subscriptions.lifecycle import cycles, ending
from subscriptions.models import Item, Product, Subscription
from subscriptions.pricing import Deal

DATES_SHOWN = 6


@dataclass(frozen=True)
class NextBox:
    renews_on: date
    # Until this moment anything about the box can change. Past it, the charge is imminent.
    charged_at: datetime
    roast: Slot
    ships_on: date
    # With substitutes in the place of what is sold out.
    items: list[Item]
    missing: list[tuple[Product, Product | None]]
    # None if it is prepaid, or all of it is sold out so that there will be no box.
    bill: Bill | None
    prepaid: bool = False


@dataclass(frozen=True)
class PaidBox:
    """Paid for, and not yet shipped."""

    number: str
    roast: Slot
    lines: tuple[BoxLine, ...]
    address: Address
    method: str
    pickup: bool
    paid_shipping: bool
    changeable: bool
    replacement: bool
    in_the_way: bool


@dataclass(frozen=True)
class UnpaidBox:
    invoice: Invoice
    renews_on: date
    lines: tuple[BoxLine, ...]
    standing: Standing

    @property
    def payable(self) -> bool:
        return self.standing != Standing.CHECKING and not self.invoice.on_hold


@dataclass(frozen=True)
class Renewal:
    on: date
    skipped: bool


@dataclass(frozen=True)
class Outlook:
    subscription: Subscription
    today: date
    items: list[Item]
    # Unsaved: what is only in a box that is invoiced and can still change, such as a one-off.
    invoiced_items: list[Item]
    # One payment, with no one-offs, nothing sold out and no discount that runs out.
    usual_bill: Bill
    # None once it is canceled and no box is owed, and during an open-ended pause.
    next_box: NextBox | None
    # The same, unless boxes are owed: then the first of the next term, if there is one.
    next_charge: NextBox | None
    # What is in each prepaid box that has no roast day yet.
    owed: list[tuple[BoxLine, ...]]
    renewals: list[Renewal]
    paid_boxes: list[PaidBox]
    unpaid: UnpaidBox | None
    paused: bool
    can_undo_cancel: bool

    @property
    def next_dates(self) -> list[date]:
        return [renewal.on for renewal in self.renewals if not renewal.skipped][:3]

    @property
    def boxes_owed(self) -> int:
        return len(self.owed)

    @property
    def discount(self) -> str:
        return discounts.in_words(_next_deal(self.subscription), self.usual_bill.currency)

    @property
    def editable_items(self) -> list[Item]:
        return [*self.items, *self.invoiced_items]

    @property
    def changeable_boxes(self) -> list[PaidBox]:
        return [box for box in self.paid_boxes if box.changeable]

    @property
    def boxes_in_the_way(self) -> list[PaidBox]:
        return [box for box in self.paid_boxes if box.in_the_way]


@Compiled
def _subscription(pk: int) -> QuerySet[Subscription]:
    return Subscription.objects.filter(pk=pk).select_related(
        "customer", "card", "shipping_method", "open_invoice__cycle", "open_invoice__card"
    )


def of(shop: Shop, subscription_id: int) -> Outlook:
    subscription = _subscription.get(subscription_id)
    items = quotes.items_of(subscription)
    usual = quotes.usual(shop, subscription, _at_next_renewal(subscription, items))
    unshipped = shipments.unshipped_with_contents(subscription.public_id)
    owed = [lines for parcel, lines in unshipped if parcel.state == Shipment.State.OWED]
    paid_boxes = [_paid_box(parcel, lines) for parcel, lines in unshipped if parcel.roast_day]
    next_box, next_charge = _coming(shop, subscription, items, usual, paid_boxes, owed)
    unpaid = _unpaid(subscription.open_invoice) if subscription.open_invoice else None
    invoiced = [line for box in paid_boxes if box.changeable for line in box.lines]
    invoiced += unpaid.lines if unpaid else owed[0] if owed else ()
    kept = {item.public_id for item in items}
    return Outlook(
        subscription=subscription,
        today=shop.today(),
        items=items,
        invoiced_items=quotes.items_from(
            list({line.item: line for line in invoiced if line.item not in kept}.values())
        ),
        usual_bill=usual,
        next_box=next_box,
        next_charge=next_charge,
        owed=owed,
        renewals=_renewals(shop, subscription, next_box.renews_on, len(owed)) if next_box else [],
        paid_boxes=paid_boxes,
        unpaid=unpaid,
        paused=subscription.is_running and subscription.is_paused(shop.today()),
        can_undo_cancel=ending.can_undo(shop, subscription),
    )


def _at_next_renewal(subscription: Subscription, items: list[Item]) -> list[Item]:
    return quotes.priced_on(items, subscription.renews_on or date.max)


def roast_for(shop: Shop, calendar: RoastCalendar, renews_on: date) -> Slot:
    """The roast day that a renewal's box joins if it is paid on time."""
    return calendar.first_open(max(shop.renewals_begin_at(renews_on), clock.now()))


def _coming(
    shop: Shop,
    subscription: Subscription,
    items: list[Item],
    usual: Bill,
    paid_boxes: list[PaidBox],
    owed: list[tuple[BoxLine, ...]],
) -> tuple[NextBox | None, NextBox | None]:
    """The next box, and the next that is charged for."""
    day, schedule = subscription.renews_on, subscription.schedule
    if day is None or not (subscription.is_running or owed):
        return None, None
    unpaid = subscription.open_invoice
    if unpaid and shop.today() > unpaid.cycle.starts_on:
        day = schedule.on_or_after(max(day, cycles.soonest_renewal(shop)))
    calendar = RoastCalendar.load(shop)
    taken = {box.roast.on for box in paid_boxes if box.in_the_way}
    while roast_for(shop, calendar, day).on in taken:
        day = schedule.after(day)

    def box(on: date, contents: quotes.Contents, bill: Bill | None) -> NextBox:
        roast = roast_for(shop, calendar, on)
        ships_on = roast.on + timedelta(days=shop.ship_days)
        charged_at = shop.renewals_begin_at(on)
        return NextBox(on, charged_at, roast, ships_on, contents.selections, contents.missing, bill)

    charged = None
    if subscription.is_running:
        ahead = len(owed) + (len(unpaid.cycle.boxes) - 1 if unpaid else 0)
        on = schedule.dates(day, ahead + 1)[-1]
        contents = quotes.contents(quotes.priced_on(items, on))
        charged = box(on, contents, _bill(shop, subscription, contents, usual, on))
    if not owed:
        return charged, charged
    prepaid = box(day, quotes.contents(quotes.items_from(owed[0])), None)
    return replace(prepaid, prepaid=True), charged


def _bill(
    shop: Shop, subscription: Subscription, contents: quotes.Contents, usual: Bill, day: date
) -> Bill | None:
    if not contents.selections:
        return None
    deal, bill = _next_deal(subscription), usual
    unusual = contents.missing or contents.has_one_offs or deal.discount_boxes
    if unusual or day != subscription.renews_on:
        bill = quotes.for_contents(shop, subscription, contents, deal).bill
    return credits.applied(bill, _credit(subscription, day))


def _next_deal(subscription: Subscription) -> Deal:
    """Supposing that the unpaid box is paid."""
    unpaid = subscription.open_invoice
    return subscription.deal.after(len(unpaid.cycle.boxes) if unpaid else 0)


def _credit(subscription: Subscription, day: date) -> int:
    """Store credit goes to whichever renews first, so only that one can count on it."""
    credit = quotes.credit_for(subscription)
    if not credit:
        return 0
    others = subscription.customer.subscriptions.exclude(pk=subscription.pk)
    rivals = others.filter(state__in=["active", "past_due"], takes_credit=True, renews_on__lte=day)
    return 0 if rivals.exists() else credit


def _renewals(shop: Shop, subscription: Subscription, first: date, owed: int) -> list[Renewal]:
    today, schedule = shop.today(), subscription.schedule
    second = schedule.after(first)
    if first < today:
        second = schedule.on_or_after(max(second, cycles.soonest_renewal(shop)))
    kept = [first, *schedule.dates(second, DATES_SHOWN - 1)]
    end = (subscription.ends_on or date.max) if subscription.is_running else date.min
    kept = [day for n, day in enumerate(kept) if n < max(owed, 1) or day < end]
    since = max(today, subscription.paused_until or today)
    skipped = [day for day in subscription.skipped_on if since <= day < kept[-1]]
    return [Renewal(day, day in skipped) for day in sorted([*kept, *skipped])]


def _paid_box(shipment: Shipment, lines: tuple[BoxLine, ...]) -> PaidBox:
    return PaidBox(
        number=shipment.number,
        roast=Slot(shipment.day.on, shipment.day.cutoff_at),
        lines=lines,
        address=shipment.address,
        method=shipment.method,
        pickup=shipment.pickup,
        paid_shipping=shipment.shipping > 0,
        changeable=shipments.is_before_cutoff(shipment),
        replacement=shipment.is_replacement,
        in_the_way=shipments.is_in_the_way(shipment),
    )


def _unpaid(invoice: Invoice) -> UnpaidBox:
    lines = Box.from_json(invoice.cycle.boxes[0]).lines
    standing = pay_now.standing(invoice)
    # The attempt may have settled since the invoice was read.
    if not Invoice.objects.filter(pk=invoice.pk, state=Invoice.State.OPEN).exists():
        standing = Standing.CHECKING
    return UnpaidBox(invoice, invoice.cycle.starts_on, lines, standing)
