"""Claiming rows, and giving them back: done, to be tried again, or set aside for staff."""

import random
from typing import Any, TypeVar

import structlog
from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.expressions import Combinable
from django.db.models.functions import Now

from billing.ops import clock, prepared
from billing.ops.models import Leased, Retried

# With the doubling waits below, the tries span most of a day.
MAX_TRIES = 30
LONGEST_WAIT_SECONDS = 3600

log = structlog.get_logger(__name__)
Row = TypeVar("Row", bound=Leased)


def new_lease() -> Combinable:
    return prepared.FromNow(settings.LEASE_SECONDS)


def unclaimed(rows: QuerySet[Row]) -> QuerySet[Row]:
    return rows.filter(Q(leased_until=None) | Q(leased_until__lte=Now()))


def claim(rows: QuerySet[Row], limit: int) -> list[int]:
    """Lease up to `limit` rows, in a transaction of its own that waits for no lock."""
    if rows.query.is_empty():
        return []
    with transaction.atomic():
        free = unclaimed(rows).select_for_update(skip_locked=True, no_key=True, of=["self"])
        ids = list(free.values_list("pk", flat=True)[:limit])
        if ids:
            rows.model._default_manager.filter(pk__in=ids).update(leased_until=new_lease())
    return ids


def backoff_seconds(tries: int) -> float:
    """Doubling, with jitter so that rows which failed together don't return together."""
    return float(min(2 ** min(tries, 20), LONGEST_WAIT_SECONDS)) * random.uniform(0.5, 1)


def back_off(row: Retried, error: str) -> None:
    tries = row.tries + 1
    if tries >= MAX_TRIES:
        set_aside(row, error)
        return
    log.warning("backing_off", row=row._meta.model_name, tries=tries, error=error)
    _update(
        row, tries=tries, last_error=error, leased_until=prepared.FromNow(backoff_seconds(tries))
    )


def set_aside(row: Retried, error: str) -> None:
    log.error("set_aside", row=row._meta.model_name, error=error)
    _update(row, last_error=error, leased_until=None, set_aside_at=clock.now())


def release(row: Leased) -> None:
    _update(row, leased_until=None)


def wake(rows: QuerySet[Any], **fields: Any) -> None:
    """End these rows' waits, taking no lock that another writer holds."""
    with transaction.atomic():
        free = rows.select_for_update(skip_locked=True, no_key=True, of=["self"])
        rows.model._default_manager.filter(pk__in=list(free.values_list("pk", flat=True))).update(
            leased_until=None, **fields
        )


def start_afresh(row: Retried) -> None:
    """Forget a row's failures, so that a worker takes it up at once if it has work."""
    _update(row, tries=0, last_error="", leased_until=None, set_aside_at=None)


def _update(row: Leased, **fields: Any) -> None:
    prepared.update(type(row), row.pk, **fields)
