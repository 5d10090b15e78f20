"""The one clock that business rules read.

With the sandbox it runs at an offset from real time, kept in the database so that every
process agrees. Leases, backoff, rate limits and signatures use real time instead.
"""

import time
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from billing.ops.db.compiled import Compiled, refuse_while_building
from billing.ops.models.clock import ClockOffset

# How long another process may go on reading the old time after a move.
CACHE_SECONDS = 0.1

_cached: tuple[float, timedelta] = (float("-inf"), timedelta())


class ClockError(Exception):
    pass


@Compiled
def _stored() -> QuerySet[ClockOffset]:
    return ClockOffset.objects.all()


def now() -> datetime:
    return timezone.now() + offset()


def offset() -> timedelta:
    """How far ahead of real time the clock is."""
    global _cached
    refuse_while_building("the clock")
    if not settings.SANDBOX:
        return timedelta()
    read_at, value = _cached
    if time.monotonic() - read_at > CACHE_SECONDS:
        read_at = time.monotonic()
        value = row.offset if (row := _stored.first()) else timedelta()
        _cached = (read_at, value)
    return value


def move_to(instant: datetime) -> None:
    """Set the clock. Only its first setting, in a new shop, can go backwards."""
    global _cached
    if not settings.SANDBOX:
        raise ClockError("The clock moves only with the sandbox. This shop has a Stripe key.")
    wanted = instant - timezone.now()
    row, _ = ClockOffset.objects.get_or_create(pk=1, defaults={"offset": wanted})
    ClockOffset.objects.filter(offset__lt=wanted).update(offset=wanted)
    _cached = (time.monotonic(), max(row.offset, wanted))
