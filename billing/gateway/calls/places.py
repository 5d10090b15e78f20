"""The limit on requests in progress, for all hosts: a call needs one of so many numbered places.

A place is a row with a lease, so those of a process that died come free by themselves. Calls that
find none wait in one line. Only the first of each kind in a process stands in that line and polls;
the others wait behind it in memory.
"""

import threading
import time
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from django.conf import settings

from billing.ops.db import prepared
from billing.ops.db.connections import hand_back
from billing.ops.jobs import runner

POLL_SECONDS = 0.05
# A waiter that has not polled for this long has died, and keeps nobody waiting.
WAITER_SECONDS = 1.5
# Customers keep this much of each limit even when workers are given everything.
CUSTOMER_FLOOR_PERCENT = 10


class Rank(IntEnum):
    """Who goes first."""

    CUSTOMER = 0
    # A worker asking about a checkout, whose buyer may be waiting for the welcome email.
    CHECKOUT = 1
    # The sweep, refunds, releases and the like, which are few and must not wait for a morning.
    UPKEEP = 2
    CHARGE = 3


@dataclass
class Place:
    number: int
    # Tells this holder from a later one, should the lease run out.
    leased_until: datetime


# The highest free place, once one has been left for each waiter who is ahead.
TAKE = f"""
INSERT INTO billing_callplace AS place (number, leased_until)
SELECT n, now() + make_interval(secs => $2) FROM generate_series($5::int, $1::int - 1) AS n
WHERE n NOT IN (SELECT number FROM billing_callplace WHERE leased_until > now())
ORDER BY n DESC LIMIT 1 OFFSET (
    SELECT count(*) FROM billing_callwaiter
    WHERE leased_until > now() AND (rank < $3 OR rank = $3 AND id < coalesce($4, id + 1))
)
ON CONFLICT (number) DO UPDATE SET leased_until = excluded.leased_until
WHERE (place.leased_until > now()) IS NOT TRUE
RETURNING number, leased_until, {prepared.UNFLUSHED}
"""
KEEP = f"""
UPDATE billing_callplace SET leased_until = now() + make_interval(secs => $3)
WHERE number = $1 AND leased_until = $2 RETURNING leased_until, {prepared.UNFLUSHED}
"""
GIVE_BACK = f"""
UPDATE billing_callplace SET leased_until = NULL
WHERE number = $1 AND leased_until = $2 RETURNING {prepared.UNFLUSHED}
"""
JOIN_LINE = f"""
INSERT INTO billing_callwaiter (rank, leased_until)
VALUES ($1, now() + make_interval(secs => {WAITER_SECONDS})) RETURNING id, {prepared.UNFLUSHED}
"""
STAY_IN_LINE = f"""
UPDATE billing_callwaiter SET leased_until = now() + make_interval(secs => {WAITER_SECONDS})
WHERE id = $1 RETURNING {prepared.UNFLUSHED}
"""
LEAVE_LINE = f"""
DELETE FROM billing_callwaiter WHERE id = $1 OR leased_until < now() - interval '1 hour'
RETURNING {prepared.UNFLUSHED}
"""

_first_in_process = {rank: threading.Lock() for rank in Rank}
# Spares this process's waiters the poll for a place that it gave back itself.
_given_back = {rank: threading.Event() for rank in Rank}


def usable_by(rank: Rank) -> range:
    """The numbers of the places that a rank may use.

    The highest are kept for customers, and the lowest for charges, so that an endpoint which hangs
    can't take every place from the work that ranks after it.
    """
    every: int = settings.PROVIDER_CONCURRENCY
    percent: int = min(settings.WORKER_RATE_PERCENT, 100 - CUSTOMER_FLOOR_PERCENT)
    workers = max(every * percent // 100, 1)
    return {
        Rank.CUSTOMER: range(every),
        Rank.CHECKOUT: range(workers * 3 // 4, (every + workers) // 2),
        Rank.UPKEEP: range(workers // 2, workers),
        Rank.CHARGE: range(workers),
    }[rank]


def take(rank: Rank, *, seconds: float, patience: float) -> Place | None:
    """Take a place for so many seconds. None if none came free in time, or the worker stops."""
    deadline = time.monotonic() + patience
    if not _first_in_process[rank].acquire(timeout=patience):
        return None
    try:
        _given_back[rank].clear()
        return _try(rank, seconds, None) or _wait_in_line(rank, seconds, deadline)
    finally:
        _first_in_process[rank].release()


def keep(place: Place, seconds: float) -> None:
    """Have a place's lease end so many seconds from now."""
    if kept := prepared.run(KEEP, place.number, place.leased_until, float(seconds)):
        place.leased_until = kept[0][0]


def give_back(place: Place) -> None:
    prepared.run(GIVE_BACK, place.number, place.leased_until)
    for event in _given_back.values():
        event.set()


def _try(rank: Rank, seconds: float, waiter: int | None) -> Place | None:
    usable = usable_by(rank)
    taken = prepared.run(TAKE, usable.stop, float(seconds), int(rank), waiter, usable.start)
    return Place(*taken[0][:2]) if taken else None


def _wait_in_line(rank: Rank, seconds: float, deadline: float) -> Place | None:
    [(waiter, _)] = prepared.run(JOIN_LINE, int(rank))
    place, seen_at = None, time.monotonic()
    while place is None and time.monotonic() < deadline and not runner.stopping.is_set():
        if time.monotonic() > seen_at + WAITER_SECONDS / 3:
            seen_at = time.monotonic()
            prepared.run(STAY_IN_LINE, waiter)
        hand_back("waiting for a place")
        _given_back[rank].wait(POLL_SECONDS)
        _given_back[rank].clear()
        place = _try(rank, seconds, waiter)
    prepared.run(LEAVE_LINE, waiter)
    return place
