"""Noticing that the database has forgotten something, which means that it was restored.

We commit an attempt, a checkout or a note on a customer before the provider hears of it. So if the
provider has one of ours that is not here, this database is older than the shop.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

import structlog
from django.db import transaction
from django.db.models import F, Max, QuerySet
from django.db.models.functions import Greatest

from billing import gateway
from billing.gateway import Batch, Event, Paid, Unknown, customers
from billing.gateway.customers import CustomerRecord
from billing.models import Attempt, Checkout, Restore, Stoppage
from billing.ops import clock
from billing.ops.audit import SYSTEM
from billing.ops.db.poll_cache import once_a_poll
from billing.ops.models import Shop
from billing.safeguards import stripe_notes, switches

# An intent can be made this long before the backup, and be paid after it.
MARGIN = timedelta(days=3)
# For a difference between our clock and the provider's.
CLOCK_MARGIN = timedelta(hours=1)
# Stripe lists them for 30 days.
EVENTS_KEPT = timedelta(days=28)
MOST_BATCHES = 50

log = structlog.get_logger(__name__)
Row = TypeVar("Row")


@dataclass(frozen=True)
class Trace:
    """An intent or a checkout at the provider."""

    created: int
    metadata: dict[str, str]
    paid: bool


def unfinished() -> QuerySet[Restore]:
    return Restore.objects.exclude(stage=Restore.Stage.DONE)


@once_a_poll
def under_way() -> bool:
    return unfinished().exists()


def look_in_events(events: Iterable[Event], known_until: datetime) -> None:
    subjects = (event.snapshot["data"]["object"] for event in events)
    traces = [
        Trace(row["created"], row.get("metadata") or {}, row.get("status") == "succeeded")
        for row in subjects
        if row.get("object") in ("payment_intent", "checkout.session")
    ]
    _look(traces, known_until)


def look_beyond_events(known_until: datetime, place: str) -> str | Unknown:
    """Look for signs of a restore where the sweep does not, in a database just started.

    Notes are read a batch at a time. Returns the place to go on from, which is empty at the end.
    """
    lists: list[Callable[..., Batch[CustomerRecord] | Unknown]] = [
        partial(list_changed_customers, known_until)
    ]
    looks = [_look_in_open_checkouts]
    if is_beyond_events(known_until):
        lists.append(customers.list_customers)
        looks.append(_look_in_payments)
    for look in () if place else looks:
        if failure := look(known_until):
            return failure
    if unfinished().exists():
        return ""
    number, _, after = (place or "0").partition(" ")
    batch = lists[int(number)](after=after)
    if isinstance(batch, Unknown):
        return batch
    if stripe_notes.missing_here(shop := Shop.load(), batch.items):
        _begin(shop, known_until, 0)
        return ""
    if batch.after:
        return f"{number} {batch.after}"
    return str(int(number) + 1) if int(number) + 1 < len(lists) else ""


def is_beyond_events(known_until: datetime) -> bool:
    return known_until < clock.now() - EVENTS_KEPT


def list_changed_customers(
    known_until: datetime, *, after: str = ""
) -> Batch[CustomerRecord] | Unknown:
    return customers.list_updates(since=known_until - CLOCK_MARGIN, after=after)


def _look_in_open_checkouts(known_until: datetime) -> Unknown | None:
    """Look for open checkouts that we lack: one makes no event until it is paid or expires."""
    return _look_in_batches(
        gateway.list_open_checkouts,
        lambda row: Trace(row.created, row.metadata, paid=False),
        known_until,
    )


def _look_in_payments(known_until: datetime) -> Unknown | None:
    """Look for intents that we lack, after a gap longer than the provider keeps its events."""
    return _look_in_batches(
        partial(gateway.list_intents, since=known_until - MARGIN),
        lambda row: Trace(row.created, row.metadata, isinstance(row.outcome, Paid)),
        known_until,
    )


def start_again() -> None:
    """Take an unfinished recovery back to its first stage.

    A backup can be from the middle of one, and have missed more since.
    """
    unfinished().update(stage=Restore.Stage.CHECKOUTS, after="", leased_until=None)


def _look_in_batches(
    read: Callable[..., Batch[Row] | Unknown], trace: Callable[[Row], Trace], known_until: datetime
) -> Unknown | None:
    after = ""
    for _ in range(MOST_BATCHES):
        batch = read(after=after)
        if isinstance(batch, Unknown):
            return batch
        if _look(list(map(trace, batch.items)), known_until) or not (after := batch.after):
            break
    return None


def _look(traces: list[Trace], known_until: datetime) -> bool:
    if not traces:
        return False
    shop = Shop.load()
    explained = Restore.objects.aggregate(until=Max("newest"))["until"] or 0
    ours = [t for t in traces if shop.made(t.metadata) and t.created > explained]
    missing = _missing(ours) if ours else []
    if missing:
        _begin(shop, known_until, max(trace.created for trace in missing))
    return bool(missing)


def _missing(traces: list[Trace]) -> list[Trace]:
    checkouts = Checkout.objects.filter(public_id__in=[t.metadata.get("checkout") for t in traces])
    # Only a checkout whose id we committed is ever shown to a customer.
    stripe_ids = dict(checkouts.values_list("public_id", "stripe_id"))
    attempts = Attempt.objects.filter(
        invoice__public_id__in=[t.metadata.get("invoice") for t in traces]
    ).values_list("invoice__public_id", "number", "resolved", "stripe_intent_id")
    # Only an intent whose id we committed is ever confirmed.
    unsent = {(invoice, str(n)): not (done or intent) for invoice, n, done, intent in attempts}

    def is_missing(trace: Trace) -> bool:
        if "checkout" in trace.metadata:
            stripe_id = stripe_ids.get(trace.metadata["checkout"])
            return stripe_id is None or (trace.paid and not stripe_id)
        key = (trace.metadata.get("invoice", ""), trace.metadata.get("attempt", ""))
        return all(key) and (key not in unsent or (trace.paid and unsent[key]))

    return list(filter(is_missing, traces))


@transaction.atomic
def _begin(shop: Shop, known_until: datetime, newest: int) -> None:
    restore, new = unfinished().get_or_create(defaults={"missing_from": known_until})
    explain_until(restore, newest)
    if new:
        log.error("restore_found", missing_from=known_until)
        cause = Stoppage.Cause.RESTORE
        switches.set_renewals(percent=0, actor=SYSTEM, reason=restore.warning(shop), cause=cause)
        Stoppage.objects.filter(cause=cause, ended_at=None).update(began_at=known_until)


def explain_until(restore: Restore, created: int) -> None:
    Restore.objects.filter(pk=restore.pk).update(newest=Greatest(F("newest"), created))
