"""Reads the provider's list of events, so that the shop carries on when webhooks are lost."""

from datetime import timedelta

import structlog
from django.db.models import Q, QuerySet

from billing import event_store, gateway
from billing.gateway import Unknown
from billing.models import EventReceipt, SweepCursor
from billing.ops import clock, leases
from billing.ops.crew import Chore

EVERY = timedelta(minutes=2)
FRESH_FOR = timedelta(minutes=15)
# An event can reach the list a little after the time that it bears.
OVERLAP_SECONDS = 60
WAIT_AFTER_FAILURE_SECONDS = 10

log = structlog.get_logger(__name__)


def is_fresh() -> bool:
    """Whether we have lately heard all that the provider has to tell. No billing starts if not."""
    return SweepCursor.objects.filter(caught_up_at__gt=clock.now() - FRESH_FOR).exists()


def due() -> QuerySet[SweepCursor]:
    SweepCursor.objects.get_or_create(pk=1)
    return SweepCursor.objects.filter(
        Q(caught_up_at=None) | Q(caught_up_at__lt=clock.now() - EVERY)
    )


def read_page(cursor_id: int) -> None:
    """The cursor stays due, and is claimed again, until a pass reaches its last page."""
    cursor = SweepCursor.objects.get(pk=cursor_id)
    began_at = cursor.pass_began_at or clock.now()
    # If another worker moved the cursor while this one stalled, this changes nothing.
    row = SweepCursor.objects.filter(
        pk=cursor_id, pass_after=cursor.pass_after, caught_up_at=cursor.caught_up_at
    )
    page = gateway.list_events(since=cursor.since, after=cursor.pass_after)
    if isinstance(page, Unknown):
        log.warning("sweep_failed", error=str(page))
        row.update(last_error=str(page), leased_until=leases.from_now(WAIT_AFTER_FAILURE_SECONDS))
        if page.reason == "refused":
            # The event that marked our place is past Stripe's 30 days: begin the pass again.
            row.update(pass_began_at=None, pass_after="")
        return
    event_store.receive(page.items, EventReceipt.Source.SWEEP)
    newest = max([cursor.newest, cursor.pass_newest, *(event.created for event in page.items)])
    place: dict[str, object] = {"pass_began_at": began_at}
    if not page.after:
        # Once a later pass has found nothing newer, the overlap has no stragglers left to give.
        since = newest - OVERLAP_SECONDS if newest > cursor.newest else newest + 1
        place = {"pass_began_at": None, "caught_up_at": began_at, "since": since, "newest": newest}
    row.update(**place, pass_newest=newest, pass_after=page.after, last_error="", leased_until=None)


SWEEP = Chore("sweep", due, read_page)
