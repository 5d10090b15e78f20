"""The renewal run: each due subscription gets one cycle, one invoice and a first attempt."""

from datetime import date, datetime

import structlog
from django.db.models import QuerySet

from billing.invoicing import credits
from billing.models import Invoice
from billing.ops import audit, clock
from billing.ops.audit import SYSTEM
from billing.ops.db.compiled import Compiled
from billing.ops.db.connections import is_database_fault
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.ops.models import Shop
from billing.payments import charging, collection
from billing.safeguards import may_bill
from billing.safeguards.switches import runs_for, switched_on
from fulfillment.models import Shipment
from fulfillment.parcels import shipments
from fulfillment.roasting.roast_days import RoastCalendar
from subscriptions import notices
from subscriptions.catalog import quotes
from subscriptions.lifecycle import cycles, ending, monthly_revenue, prepaid
from subscriptions.locks import locked_subscription
from subscriptions.models import Item, Subscription

SAME_ROAST_DAY = "The last box is waiting for the same roast day."

log = structlog.get_logger(__name__)


def due(shop: Shop) -> QuerySet[Subscription]:
    return _due_by(shop.last_renewal_day()).order_by("renews_on")


def _due_by(day: date) -> QuerySet[Subscription]:
    return Subscription.objects.filter(
        state=Subscription.State.ACTIVE, hold="", open_invoice=None, renews_on__lte=day
    )


_one_due = Compiled(lambda pk, day: _due_by(day).filter(pk=pk).only("pk"))


def claimable() -> QuerySet[Subscription]:
    shop = Shop.load()
    return switched_on(shop, due(shop)) if may_bill.is_clear(shop) else Subscription.objects.none()


def renew(subscription_id: int) -> None:
    try:
        with locked_subscription(subscription_id) as subscription:
            shop = Shop.load()
            still_due = runs_for(shop, subscription.customer_id) and _one_due.first(
                subscription_id, shop.last_renewal_day()
            )
            if not still_due:
                leases.give_up(subscription)
                return
            subscription.leased_until = None
            invoice = begin_period(shop, subscription)
            attempt = collection.start_attempt(shop, invoice) if invoice else None
    except Exception as error:
        if is_database_fault(error):
            raise  # the subscription is due again after its lease
        log.exception("renewal_set_aside")
        _set_aside(subscription_id, f"{type(error).__name__}: {error}")
        return
    if attempt:
        charging.carry_on(attempt.pk)


def begin_period(shop: Shop, subscription: Subscription) -> Invoice | None:
    """Invoice the renewal that is due, or pass over it, and save the subscription.

    The caller holds the customer's lock.
    """
    starts_on = subscription.renews_on
    assert starts_on is not None
    if subscription.paused_from or subscription.paused_until:
        subscription.paused_from = subscription.paused_until = None
        monthly_revenue.take_note(shop, subscription)
    subscription.skipped_on = [day for day in subscription.skipped_on if day > starts_on]
    subscription.renews_on = subscription.schedule.after(starts_on)
    if shop.today() > starts_on:
        cycles.keep_gap(shop, subscription)

    unshipped = shipments.unshipped(subscription.public_id)
    if _would_share_a_roast_day(shop, unshipped):
        _pass_over(subscription, starts_on, SAME_ROAST_DAY)
        return None
    if owed := [parcel for parcel in unshipped if parcel.state == Shipment.State.OWED]:
        sent = prepaid.send(shop, subscription, owed[0], on=starts_on)
        prepaid.run_to_the_end(subscription, len(owed) - sent)
        subscription.save()
        if not sent:
            _pass_over(subscription, starts_on, "Something in the prepaid box is sold out.")
        return None
    if starts_on >= (subscription.ends_on or date.max):
        ending.end_term(shop, subscription)
    if not subscription.is_running:
        subscription.save()
        return None
    contents = quotes.contents(take_up_prices(shop, subscription, starts_on))
    if contents.missing:
        skipped = not contents.selections
        notices.queue_sold_out(subscription, contents.missing, on=starts_on, skipped=skipped)
        if not contents.selections:
            _pass_over(subscription, starts_on, "Everything in the box is sold out.")
            return None

    quote = quotes.for_contents(shop, subscription, contents)
    if contents.has_one_offs:
        subscription.items.filter(once=True).delete()
    subscription.period += 1
    return cycles.open_cycle(
        shop,
        subscription,
        purpose=Invoice.Purpose.RENEWAL,
        starts_on=starts_on,
        bill=credits.applied(quote.bill, quotes.credit_for(subscription)),
        boxes=quote.boxes_json(),
    )


def take_up_prices(shop: Shop, subscription: Subscription, day: date) -> list[Item]:
    """Its items, at the prices of a renewal on this day, which from now on are the agreed ones."""
    before = quotes.items_of(subscription)
    items = quotes.priced_on(before, day)
    if changed := [new for old, new in zip(before, items, strict=True) if new is not old]:
        Item.objects.bulk_update(changed, ["unit_price", "next_price", "next_price_on"])
        monthly_revenue.take_note(shop, subscription)
        for item in changed:
            audit.record(
                SYSTEM, "price_changed", subscription, item=str(item), unit_price=item.unit_price
            )
    return items


def pass_over_until(shop: Shop, subscription: Subscription, cutoff_at: datetime) -> None:
    """Leave out the renewals that would join a box just paid for, however late they then run."""
    while (day := subscription.renews_on) and shop.renewals_begin_at(day) < cutoff_at:
        subscription.renews_on = subscription.schedule.after(day)
        _pass_over(subscription, day, SAME_ROAST_DAY)


def _would_share_a_roast_day(shop: Shop, unshipped: list[Shipment]) -> bool:
    days = {shipment.day.on for shipment in unshipped if shipments.is_in_the_way(shipment)}
    return bool(days) and RoastCalendar.load(shop).first_open(clock.now()).on in days


def _pass_over(subscription: Subscription, starts_on: date, reason: str) -> None:
    subscription.save()
    audit.record(SYSTEM, "skipped", subscription, reason=reason, renews_on=starts_on)


def _set_aside(subscription_id: int, error: str) -> None:
    with locked_subscription(subscription_id) as subscription:
        subscription.hold = Subscription.Hold.ERROR
        subscription.hold_note = error
        subscription.leased_until = None
        subscription.save(update_fields=["hold", "hold_note", "leased_until"])
        audit.record(SYSTEM, "held", subscription, reason=Subscription.Hold.ERROR.label)


def owing_boxes() -> QuerySet[Subscription]:
    """Gifts and canceled terms, whose next box is due. They are charged nothing."""
    shop = Shop.load()
    rows = Subscription.objects.filter(
        prepaid.OWES,
        state=Subscription.State.CANCELED_PENDING,
        hold="",
        renews_on__lte=shop.last_renewal_day(),
    )
    return switched_on(shop, rows)


def send_owed_box(subscription_id: int) -> None:
    with locked_subscription(subscription_id) as subscription:
        if owing_boxes().filter(pk=subscription_id).exists():
            begin_period(Shop.load(), subscription)
        leases.give_up(subscription)


SEND_OWED = Chore("send_owed", owing_boxes, send_owed_box)
RENEW = Chore("renew", claimable, renew)
