"""What a new holiday means for wholesale and for customers. A worker moves its parcels."""

from datetime import date, timedelta

from django.db.models import QuerySet

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import OutboxMessage, Shop
from fulfillment.roasting import roast_days
from subscriptions import notice_kinds, notices
from subscriptions.lifecycle.records import calendar_of
from subscriptions.models import ExtraRoast, Subscription


def reminded_of(shop: Shop, day: date) -> QuerySet[Subscription]:
    """Find the subscriptions whose reminder of a coming renewal named this roast day.

    Ask before the day becomes a holiday.
    """
    calendar, today = calendar_of(shop), shop.today()
    dates = [today + timedelta(days=n) for n in range((day - today).days + 1)]
    joining = [on for on in dates if calendar.roast_for(on).on == day]
    reminders = OutboxMessage.objects.filter(
        topic=notice_kinds.UPCOMING.name,
        state=OutboxMessage.State.SENT,
        payload__on__in=[on.isoformat() for on in joining],
    )
    ids = list(reminders.values_list("payload__subscription_id", flat=True)) if joining else []
    return Subscription.objects.renewing().filter(pk__in=ids, renews_on__lte=day)


def wholesale_on(day: date) -> QuerySet[ExtraRoast]:
    return ExtraRoast.objects.filter(roast_day__on=day).select_related("coffee", "roast")


def close(shop: Shop, day: date, reminded: QuerySet[Subscription], actor: Actor) -> None:
    """Move a holiday's wholesale to the next roast day, and write to those who were reminded."""
    if extras := list(wholesale_on(day)):
        later = roast_days.day_for(roast_days.slot_after(shop, day))
        wholesale_on(day).update(roast_day=later)
        for extra in extras:
            why = "Its roast day is a holiday."
            audit.record(actor, "extra_added", later, reason=why, extra=str(extra))
    notices.queue_for_all(notice_kinds.HOLIDAY, reminded, about=day.isoformat(), closed_on=day)
