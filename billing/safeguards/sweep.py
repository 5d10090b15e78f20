"""Reads the provider's list of events, so that the shop carries on when webhooks are lost."""

from datetime import UTC, datetime, timedelta

import structlog
from django.db import transaction
from django.db.models import CharField, QuerySet
from django.db.models.expressions import RawSQL

from billing.events import event_batches, event_store
from billing.gateway import Unknown
from billing.models import Attempt, EventReceipt, SweepCursor
from billing.ops import clock
from billing.ops.db.compiled import Compiled
from billing.ops.db.poll_cache import once_a_poll
from billing.ops.db.prepared import FromNow
from billing.ops.jobs.runner import Chore
from billing.safeguards import restore_detection

EVERY = timedelta(minutes=2)
# While nobody is being charged. Stripe allows a shop with no payments 10,000 reads a month.
QUIET_EVERY = timedelta(minutes=10)
FRESH_FOR = timedelta(minutes=15)
# An event can reach the list a little after the time that it bears.
OVERLAP_SECONDS = 60
WAIT_AFTER_FAILURE_SECONDS = 10

# Any restore changes this: one from a snapshot restarts the server, and one from a dump makes or
# empties the table.
THIS_DATABASE = RawSQL(
    "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), "
    "'billing_sweepcursor'::regclass::oid, pg_relation_filenode('billing_sweepcursor'))",
    [],
    output_field=CharField(),
)

log = structlog.get_logger(__name__)


def _here() -> QuerySet[SweepCursor]:
    return SweepCursor.objects.filter(database=THIS_DATABASE, vouched=True)


_vouched = Compiled(_here)


@once_a_poll
def _caught_up_at() -> datetime | None:
    """When the last pass that finished in this very database began."""
    return cursor.caught_up_at if (cursor := _vouched.first()) else None


def _caught_up_within(span: timedelta) -> bool:
    at = _caught_up_at()
    return at is not None and at > clock.now() - span


def has_read_everything() -> bool:
    """Whether a pass has finished since this database was started or restored."""
    return _here().exists()


@once_a_poll
def is_fresh() -> bool:
    """Whether we have lately heard all that the provider has to tell. No billing starts if not."""
    return _caught_up_within(FRESH_FOR) and not restore_detection.under_way()


@once_a_poll
def in_doubt() -> bool:
    """Whether this database may be missing payments.

    It may while it is being mended after a restore, and from its start until a pass has finished.
    """
    if _caught_up_at() is None and _has_run_elsewhere():
        return True
    return restore_detection.under_way()


def _has_run_elsewhere() -> bool:
    return SweepCursor.objects.exclude(caught_up_at=None).exclude(pk__in=_here()).exists()


def has_seen_this_database() -> bool:
    return SweepCursor.objects.filter(database=THIS_DATABASE).exists()


def database_since() -> datetime | None:
    """When the database was last started or restored, if it has run before."""
    cursor = SweepCursor.objects.exclude(caught_up_at=None).first()
    if cursor is None:
        return None
    return cursor.database_since if has_seen_this_database() else clock.now()


def due() -> QuerySet[SweepCursor]:
    now = clock.now()
    charging = Attempt.objects.filter(created_at__gt=now - QUIET_EVERY)
    if _caught_up_within(EVERY) or (_caught_up_within(QUIET_EVERY) and not charging.exists()):
        return SweepCursor.objects.none()
    SweepCursor.objects.get_or_create(pk=1)
    return SweepCursor.objects.exclude(pk__in=_here().filter(caught_up_at__gte=now - EVERY))


def read_batch(cursor_id: int) -> None:
    """Read and store the next batch of events, and move the cursor past it.

    The cursor stays due, and is claimed again, until a pass reaches its last batch.
    """
    _notice_another_database()
    cursor = SweepCursor.objects.get(pk=cursor_id)
    began_at = cursor.pass_began_at or clock.now()
    # If another worker moved the cursor while this one stalled, this changes nothing.
    row = SweepCursor.objects.filter(
        pk=cursor_id,
        database=cursor.database,
        pass_after=cursor.pass_after,
        caught_up_at=cursor.caught_up_at,
    )
    known_until = cursor.caught_up_at or datetime.fromtimestamp(0, UTC)
    beyond: str | Unknown = ""
    if cursor.caught_up_at and not (cursor.vouched or cursor.pass_after):
        beyond = restore_detection.look_beyond_events(cursor.caught_up_at, cursor.notes_after)
    if isinstance(beyond, str) and beyond:
        row.update(notes_after=beyond, last_error="", leased_until=None)
        return
    batch = (
        beyond
        if isinstance(beyond, Unknown)
        else event_batches.read(since=cursor.since, after=cursor.pass_after)
    )
    if isinstance(batch, Unknown):
        log.warning("sweep_failed", error=str(batch))
        row.update(last_error=str(batch), leased_until=FromNow(WAIT_AFTER_FAILURE_SECONDS))
        if batch.reason == "refused":
            # The event that marked our place is past Stripe's 30 days: begin the pass again.
            row.update(pass_began_at=None, pass_after="", notes_after="")
        return
    restore_detection.look_in_events(batch.items, known_until)
    event_store.receive(batch.items, EventReceipt.Source.SWEEP)
    newest = max([cursor.newest, cursor.pass_newest, *(event.created for event in batch.items)])
    place: dict[str, object] = {"pass_began_at": began_at}
    if not batch.after:
        # Once a later pass has found nothing newer, the overlap has no stragglers left to give.
        since = newest - OVERLAP_SECONDS if newest > cursor.newest else newest + 1
        place = {
            "pass_began_at": None,
            "caught_up_at": began_at,
            "since": since,
            "newest": newest,
            "vouched": True,
        }
    row.update(
        **place, pass_newest=newest, pass_after=batch.after, last_error="", leased_until=None
    )


@transaction.atomic
def _notice_another_database() -> None:
    if SweepCursor.objects.exclude(database=THIS_DATABASE).update(
        database=THIS_DATABASE, vouched=False, pass_began_at=None, pass_after="", notes_after=""
    ):
        SweepCursor.objects.exclude(caught_up_at=None).update(database_since=clock.now())
        restore_detection.start_again()


SWEEP = Chore("sweep", due, read_batch)
