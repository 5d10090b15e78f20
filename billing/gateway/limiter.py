"""One rate limit for all hosts, kept in PostgreSQL.

Each call reserves the next free moment in its endpoint's bucket and in the overall one.
Workers and waiting customers have buckets of their own, so that a morning's renewals, which
reserve seconds ahead, never stand in front of a checkout.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import BoundedSemaphore

from django.conf import settings
from django.db import connection

from billing.ops import crew
from billing.ops.connections import hand_back

# Customers keep this much even when workers are given everything.
CUSTOMER_FLOOR_PERCENT = 10
LONGEST_WAIT_SECONDS = {"customer": 5.0, "worker": 45.0}

RESERVE = """
INSERT INTO billing_ratebucket AS bucket (name, free_at)
VALUES (%(name)s, now() + make_interval(secs => %(gap)s))
ON CONFLICT (name) DO UPDATE
SET free_at = greatest(bucket.free_at, now()) + make_interval(secs => %(gap)s)
WHERE bucket.free_at < now() + make_interval(secs => %(longest)s)
RETURNING extract(epoch FROM free_at - clock_timestamp())::float8 - %(gap)s
"""

_lane: ContextVar[str] = ContextVar("lane", default="worker")


@contextmanager
def customer_waiting() -> Iterator[None]:
    """Calls made inside this use the share of the limit that is kept for customers."""
    token = _lane.set("customer")
    try:
        yield
    finally:
        _lane.reset(token)


@cache
def _customer_seats(web_threads: int) -> BoundedSemaphore:
    return BoundedSemaphore(max(web_threads // 2, 1))


@contextmanager
def turn(endpoint: str) -> Iterator[bool]:
    """Whether a call may go now. At most half of a web process's threads wait on the provider,
    so that one which hangs leaves the rest for pages that need no card."""
    if _lane.get() == "worker":
        yield wait_for_turn(endpoint)
        return
    seats = _customer_seats(settings.WEB_THREADS)
    if not seats.acquire(blocking=False):
        yield False
        return
    try:
        yield wait_for_turn(endpoint)
    finally:
        seats.release()


def wait_for_turn(endpoint: str) -> bool:
    """Block until a call may go. False if the queue is too long to join, or if the worker is
    stopping: it then waits only for the calls that it has sent."""
    lane = _lane.get()
    percent = settings.WORKER_RATE_PERCENT
    if lane == "customer":
        percent = max(100 - percent, CUSTOMER_FLOOR_PERCENT)
    for name, rate in ((endpoint, settings.PROVIDER_ENDPOINT_RATE), ("*", settings.PROVIDER_RATE)):
        with connection.cursor() as cursor:
            cursor.execute(
                RESERVE,
                {
                    "name": f"{lane}:{name}",
                    "gap": 100 / (rate * percent),
                    "longest": LONGEST_WAIT_SECONDS[lane],
                },
            )
            row = cursor.fetchone()
        if row is None:
            return False
        if row[0] > 0:
            hand_back("waiting for the rate limit")
            if crew.stopping.wait(row[0]):
                return False
    return not crew.stopping.is_set()
