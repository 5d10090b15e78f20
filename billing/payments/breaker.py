"""Stops new charges while the provider is failing, and probes for its return."""

from collections import Counter
from datetime import datetime, timedelta

import structlog
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Least, Now
from django.utils import timezone

from billing import gateway
from billing.models import Attempt, Breaker, CallCount, Checkout, Invoice, Stoppage
from billing.ops import clock
from billing.ops.db.prepared import FromNow
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.payments import charging

# It opens when half of an endpoint's latest calls failed. Those are the calls of the last ten
# seconds or, in a quiet shop, the last ten calls.
FEWEST_CALLS = 10
SHORTEST_WINDOW = timedelta(seconds=10)
LONGEST_WINDOW = timedelta(minutes=10)
# Checkouts can fail while saved cards are charged as ever.
BILLING_CALLS = Q(endpoint__startswith="intent.") | Q(endpoint="event.list")

PROBE_SECONDS = 5
MOST_RELAPSES = 5
RELAPSE_WITHIN = timedelta(minutes=10)
LONGEST_OPEN = timedelta(minutes=15)
COUNTS_KEPT = timedelta(days=2)

log = structlog.get_logger(__name__)


def due() -> QuerySet[Breaker]:
    breaker, _ = Breaker.objects.get_or_create(pk=1)
    has_work = breaker.opened_at or _failing_endpoint(breaker.closed_at)
    return Breaker.objects.all() if has_work else Breaker.objects.none()


def tend(breaker_id: int) -> None:
    breaker = Breaker.objects.get(pk=breaker_id)
    if breaker.opened_at:
        _probe(breaker)
    elif endpoint := _failing_endpoint(breaker.closed_at):
        _open(breaker, endpoint)
    else:
        leases.give_up(breaker)


def _failing_endpoint(closed_at: datetime | None) -> str:
    failed = CallCount.objects.filter(failures__gt=0, at__gt=Now() - timedelta(minutes=1))
    lately = set(failed.values_list("endpoint", flat=True))
    if not lately:
        return ""
    counts = CallCount.objects.filter(BILLING_CALLS, at__gt=Now() - LONGEST_WINDOW)
    if closed_at:
        counts = counts.filter(at__gt=closed_at)
    suspects = counts.filter(endpoint__in=lately).order_by("-at")
    calls: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for count in suspects:
        if calls[count.endpoint] < FEWEST_CALLS or count.at > timezone.now() - SHORTEST_WINDOW:
            calls[count.endpoint] += count.calls
            failures[count.endpoint] += count.failures
    failing = (name for name, n in calls.items() if FEWEST_CALLS <= n <= 2 * failures[name])
    return next(failing, "")


@transaction.atomic
def _open(breaker: Breaker, endpoint: str) -> None:
    relapse = breaker.closed_at and breaker.closed_at > timezone.now() - RELAPSE_WITHIN
    breaker.relapses = min(breaker.relapses + 1, MOST_RELAPSES) if relapse else 0
    if Breaker.objects.filter(opened_at=None).update(
        opened_at=Now(), endpoint=endpoint, relapses=breaker.relapses, answered_at=None
    ):
        Stoppage.objects.create(cause=Stoppage.Cause.PROVIDER, reason=f"{endpoint} is failing.")
        log.error("breaker_opened", endpoint=endpoint)
    _probe_later(breaker, answered_at=None)


def _probe(breaker: Breaker) -> None:
    """Close the breaker if the provider is back, or else wake a few attempts to try it.

    A read shows that the provider answers. The attempts that wait show whether it charges.
    """
    now = clock.now()
    if isinstance(gateway.list_events(since=int(now.timestamp())), gateway.Unknown):
        _probe_later(breaker, answered_at=None)
        return
    waiting = charging.workable().filter(tries__gt=0, set_aside_at=None)
    answered = Attempt.objects.filter(checkout=None, state__in=["paid", "declined"])
    since = breaker.answered_at
    # Attempts that are stuck for reasons of their own must not stop everyone else for ever.
    given_time = breaker.opened_at and breaker.opened_at < timezone.now() - LONGEST_OPEN
    if (
        given_time
        or waiting.count() < charging.PROBES
        or (since and answered.filter(settled_at__gte=since).exists())
    ):
        _close()
        return
    probes = Attempt.objects.filter(pk__in=waiting[: charging.PROBES])
    # A probe is our idea, so it does not use up the attempt's tries.
    leases.wake(probes, tries=Least("tries", leases.MAX_TRIES // 3))
    _probe_later(breaker, answered_at=now)


def _probe_later(breaker: Breaker, *, answered_at: datetime | None) -> None:
    wait = FromNow(PROBE_SECONDS * 2**breaker.relapses)
    Breaker.objects.update(leased_until=wait, answered_at=answered_at)


def _close() -> None:
    with transaction.atomic():
        Breaker.objects.update(opened_at=None, closed_at=Now(), leased_until=None)
        stoppages = Stoppage.objects.filter(cause=Stoppage.Cause.PROVIDER, ended_at=None)
        stoppages.update(ended_at=clock.now())
    log.info("breaker_closed")
    # A wait that is longer than any lease is a backoff, and its cause is gone.
    long_wait = Q(leased_until__gt=FromNow(settings.LEASE_SECONDS))
    for rows in (
        Attempt.objects.filter(long_wait, resolved=False),
        Invoice.objects.filter(long_wait, state=Invoice.State.OPEN),
        Checkout.objects.filter(long_wait, state=Checkout.State.OPEN),
    ):
        leases.wake(rows)


def forget_old_counts() -> None:
    CallCount.objects.filter(at__lt=Now() - COUNTS_KEPT).delete()


TEND = Chore("breaker", due, tend)
