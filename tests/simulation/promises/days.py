"""The sample shop's hours, stated here apart from the product. Times are in its zone."""

from datetime import datetime, time, timedelta

DAY = timedelta(days=1)
MORNING, CUTOFF, GAP = time(8), time(17), 3 * DAY


def last_morning(now):
    """The latest day whose renewals have begun."""
    return now.date() - DAY * (now.time() < MORNING)


def cutoff(roast_on, now):
    return at_hour(roast_on - DAY, CUTOFF, now)


def at_hour(day, hour, now):
    return datetime.combine(day, hour, now.tzinfo)
