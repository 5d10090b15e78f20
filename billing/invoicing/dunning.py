"""When a declined invoice is tried again, and when its grace ends."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import ceil

# Card networks frown on more, however the owner edits the days in mid-course.
MOST_RETRIES = 8


@dataclass(frozen=True)
class Plan:
    declined_on: date
    retries_used: int
    next_try_on: date | None
    grace_ends_on: date


def after_first_decline(*, today: date, retry_days: Sequence[int], grace_days: int) -> Plan:
    return _plan(today, 0, today + timedelta(days=grace_days), today, retry_days)


def after_retry(plan: Plan, *, today: date, retry_days: Sequence[int]) -> Plan:
    """The plan that follows a failed retry.

    One that ran late takes the rest of the plan with it, so that none are lost or heaped.
    """
    plan = postponed(plan, max(today - (plan.next_try_on or today), timedelta()))
    return _plan(plan.declined_on, plan.retries_used + 1, plan.grace_ends_on, today, retry_days)


def postponed(plan: Plan, by: timedelta) -> Plan:
    next_try_on = plan.next_try_on + by if plan.next_try_on else None
    return Plan(plan.declined_on + by, plan.retries_used, next_try_on, plan.grace_ends_on + by)


def time_covered(stoppages: Iterable[tuple[datetime, datetime]]) -> timedelta:
    covered, reached = timedelta(), None
    for began, ended in sorted(stoppages):
        began = max(began, reached or began)
        covered += max(ended - began, timedelta())
        reached = max(began, ended)
    return covered


def days_owed(stopped_for: timedelta) -> timedelta:
    """The days of grace to give back for a stoppage: its length less an hour, rounded up."""
    return timedelta(days=ceil((stopped_for - timedelta(hours=1)) / timedelta(days=1)))


def _plan(
    declined_on: date, used: int, grace_ends_on: date, today: date, retry_days: Sequence[int]
) -> Plan:
    days = (declined_on + timedelta(days=n) for n in retry_days if used < MOST_RETRIES)
    next_try_on = min((day for day in days if today < day <= grace_ends_on), default=None)
    return Plan(declined_on, used, next_try_on, grace_ends_on)
