"""Moves a sandbox shop through time, doing all that falls due on the way."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings

from billing.ops import clock
from billing.ops.db.connections import hand_back
from billing.ops.models import Shop
from billing.sandbox.control import Sandbox
from config.jobs import JOBS
from fulfillment.models import RoastDay


class StuckError(Exception):
    pass


def set_clock(instant: datetime) -> None:
    """Move our clock and the sandbox's together."""
    if not settings.SANDBOX:
        raise clock.ClockError("The clock moves only with the sandbox. This shop has a Stripe key.")
    hand_back("moving the sandbox's clock")
    sandbox = Sandbox(str(settings.PROVIDER_API_BASE))
    if not sandbox.healthy():
        raise clock.ClockError("The sandbox is not running. Start the demo first.")
    clock.move_to(instant)
    sandbox.set_clock(clock.offset().total_seconds())


def stops(until: datetime) -> Iterator[datetime]:
    """Each moment up to `until` at which work falls due: renewals, reminders or a cut-off."""
    while (now := clock.now()) < until:
        shop = Shop.load()
        morning = shop.renewals_begin_at(shop.last_renewal_day() + timedelta(days=1))
        reminders = shop.reminders_begin_at(shop.last_reminder_day() + timedelta(days=1))
        cutoffs = RoastDay.objects.filter(cutoff_at__gt=now).order_by("cutoff_at")
        yield min(until, morning, reminders, *cutoffs.values_list("cutoff_at", flat=True)[:1])


def run_what_waits() -> int:
    """Work, in this process, until nothing can be claimed. Returns how many rows that took."""
    total = 0
    while worked := sum(job.run() for job in JOBS.values() if job.waiting()):
        total += worked
    return total


def run_until_idle() -> None:
    """Work until nothing is left, waiting for rows that a worker holds or that are backing off."""
    # Long enough for the lease of a worker that has died to end.
    deadline = time.monotonic() + settings.LEASE_SECONDS + 30
    quiet_passes = 0
    # One pass can miss work that a worker hands from a later job to an earlier one.
    while quiet_passes < 2:
        worked = run_what_waits()
        left = [job.name for job in JOBS.values() if job.unfinished()]
        quiet_passes = 0 if left else quiet_passes + 1
        if left and time.monotonic() > deadline and not worked:
            raise StuckError(f"Work is not getting done: {', '.join(left)}. See the admin for why.")
        if left:
            time.sleep(0.1)


def advance(days: int) -> Iterator[datetime]:
    """Move the clock on by so many days, and yield each stop once its work is done."""
    until = clock.now() + timedelta(days=days)
    set_clock(clock.now())
    run_until_idle()
    for stop in stops(until):
        set_clock(stop)
        # Until other processes have read the new time, they would stamp rows with the old one.
        time.sleep(clock.CACHE_SECONDS)
        run_until_idle()
        yield stop
