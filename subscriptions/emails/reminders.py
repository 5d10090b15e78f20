"""The morning round, which queues the notices that time brings.

It goes through the subscriptions once a day, a page at a time, and for the rest of the day a
worker's poll reads one row. It locks and leases no subscription, so it delays no renewal. Since
it starts afresh each morning, nothing that changes a date, a card or a setting has to tell it.
"""

from calendar import isleap
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from billing.ops.jobs.runner import Chore
from billing.ops.messages import outbox
from billing.ops.models import Shop
from fulfillment.models import Shipment
from subscriptions import notice_kinds as kinds
from subscriptions.emails.renewing import YEARLY_LATEST, card_edition, full_price_from
from subscriptions.models import ReminderRound, Subscription

PAGE = 2000
DAY = timedelta(days=1)
DISCOUNT_NOTICE = timedelta(days=14)
# A payment that is for more than a month, or for several boxes.
LONG_TERM = (
    Q(interval_unit="month", interval_count__gt=1) | Q(interval_count__gt=4) | Q(term_boxes__gt=1)
)

Rows = QuerySet[Subscription]
# A subscription, and what the notice is about: it goes once for each of those.
Found = Iterator[tuple[Subscription, object]]


def due() -> QuerySet[ReminderRound]:
    day = Shop.load().last_reminder_day()
    ReminderRound.objects.get_or_create(pk=1, defaults={"finished_on": day - DAY})
    return ReminderRound.objects.filter(finished_on__lt=day)


def read_page(round_id: int) -> None:
    """The round stays due, and is claimed again, until it reaches its last page."""
    shop, progress = Shop.load(), ReminderRound.objects.get(pk=round_id)
    day = shop.last_reminder_day()
    after_id = progress.after_id if progress.started_on == day else 0
    later = Subscription.objects.filter(pk__gt=after_id).order_by("pk")
    ids = list(later.values_list("pk", flat=True)[:PAGE])
    if ids:
        rows = later.filter(pk__lte=ids[-1]).exclude(state=Subscription.State.EXPIRED)
        _queue(kinds.UPCOMING, "on", _renewing_soon(shop, rows, day))
        _queue(kinds.CARD_EXPIRING, "edition", _cards_expiring(shop, rows, day))
        _queue(kinds.GRACE_ENDING, "on", _grace_ending(shop, rows, day))
        _queue(kinds.DISCOUNT_ENDING, "code", _discounts_ending(shop, rows, day))
        _queue(kinds.YEARLY, "on", _anniversaries(shop, rows, progress.finished_on, day))
    ReminderRound.objects.filter(pk=round_id).update(
        started_on=day,
        after_id=max(ids, default=after_id),
        finished_on=day if len(ids) < PAGE else progress.finished_on,
        leased_until=None,
    )


def _queue(notice: kinds.Notice, fact: str, found: Found) -> None:
    payloads = {
        f"{row.public_id}:{about}": {"subscription_id": row.pk, fact: about} for row, about in found
    }
    outbox.add_or_revive(notice.name, payloads)


def _renewing(shop: Shop, rows: Rows) -> Rows:
    return rows.filter(
        state=Subscription.State.ACTIVE,
        hold="",
        open_invoice=None,
        renews_on__gt=shop.last_renewal_day(),
    )


def _renewing_soon(shop: Shop, rows: Rows, day: date) -> Found:
    short, long = (
        day + days * DAY for days in (shop.renewal_notice_days, shop.long_term_notice_days)
    )
    soon = Q(renews_on__lte=short) | LONG_TERM & Q(renews_on__lte=long)
    found = list(_renewing(shop, rows).filter(soon).annotate(long_term=LONG_TERM))
    boxes = Shipment.objects.owed().filter(reference__in=[row.public_id for row in found])
    owed = Counter(boxes.values_list("reference", flat=True))
    for row in found:
        assert row.renews_on is not None
        charged_on = row.schedule.dates(row.renews_on, owed[row.public_id] + 1)[-1]
        if charged_on <= (long if row.long_term else short):
            yield row, charged_on


def _discounts_ending(shop: Shop, rows: Rows, day: date) -> Found:
    horizon = day + DISCOUNT_NOTICE
    for row in _renewing(shop, rows).filter(discount_boxes__lte=2, renews_on__lte=horizon):
        if (full_price_from(row) or date.max) <= horizon:
            yield row, row.discount_code


def _cards_expiring(shop: Shop, rows: Rows, day: date) -> Found:
    horizon = day + shop.card_notice_days * DAY
    months = _renewing(shop, rows).alias(
        card_month=F("card__exp_year") * 12 + F("card__exp_month"),
        renewal_month=F("renews_on__year") * 12 + F("renews_on__month"),
    )
    # Only a cadence in weeks can renew twice by the horizon. Sending works out if it does.
    unreached = Q(card_month__lt=F("renewal_month")) | Q(interval_unit="week")
    for row in months.select_related("card").filter(
        unreached, renews_on__lte=horizon, card_month__lt=horizon.year * 12 + horizon.month
    ):
        yield row, card_edition(row.card)


def _grace_ending(shop: Shop, rows: Rows, day: date) -> Found:
    ending = rows.filter(
        state=Subscription.State.PAST_DUE,
        open_invoice__grace_ends_on__range=(day, day + shop.grace_notice_days * DAY),
        # On the day of the decline, its own email names the last day.
        open_invoice__declined_on__lt=day,
    )
    for row in ending.annotate(last_day=F("open_invoice__grace_ends_on")):
        yield row, row.last_day


def _anniversaries(shop: Shop, rows: Rows, finished_on: date, day: date) -> Found:
    """Those since the last round. One that began on 29 February has it on the 28th."""
    running = rows.exclude(Q(state=Subscription.State.CANCELED_PENDING) | Q(hold="import"))
    for days_ago in range(min(day - finished_on, YEARLY_LATEST).days):
        on = day - days_ago * DAY
        days = [28, 29] if (on.month, on.day) == (2, 28) and not isleap(on.year) else [on.day]
        with timezone.override(shop.zone):
            found = list(
                running.filter(
                    terms_accepted_at__year__lt=on.year,
                    terms_accepted_at__month=on.month,
                    terms_accepted_at__day__in=days,
                )
            )
        yield from ((row, on) for row in found)


REMIND = Chore("remind", due, read_page)
