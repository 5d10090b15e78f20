"""Looks at the readings every ten seconds, and opens or resolves what the rules say."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from billing.ops import clock
from billing.ops.alerts import lifecycle
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.ops.models import AlertWatch
from subscriptions.operations.monitoring import readings
from subscriptions.operations.monitoring.readings import Readings
from subscriptions.operations.monitoring.rules import RULES

EVERY_SECONDS = 10
LONGEST_GAP = timedelta(seconds=45)


def due() -> QuerySet[AlertWatch]:
    AlertWatch.objects.get_or_create(pk=1)
    return AlertWatch.objects.all()


def is_kept() -> bool:
    return AlertWatch.objects.filter(looked_at__gt=timezone.now() - LONGEST_GAP).exists()


def look(watch_id: int) -> None:
    """Take the readings and judge them. The lease spaces the looks."""
    # It is shortened first, so that a look which kills its worker is counted, but is not followed
    # by a whole lease of blindness.
    leases.extend(AlertWatch.objects.get(pk=watch_id), EVERY_SECONDS)
    began = timezone.now()
    judge(readings.read(), at=began)
    AlertWatch.objects.filter(pk=watch_id).update(claimed_until=None)


@transaction.atomic
def judge(now: Readings, *, at: datetime) -> None:
    """Open, restate and resolve alerts by these readings, taken at the real time `at`."""
    watch = due().select_for_update().get()
    if watch.looked_at and watch.looked_at > at:
        return  # another worker has seen newer ones
    # Nothing is known to have held through a gap, or through a jump of the business clock.
    if watch.offset != clock.offset():
        watch.turning, watch.offset, watch.steady_since = {}, clock.offset(), clock.now()
    if watch.looked_at and at - watch.looked_at > LONGEST_GAP:
        watch.turning = {}

    still_open = {alert.name: alert for alert in lifecycle.still_open()}
    turning = {}
    for rule in RULES:
        summary, alert = rule.check(now), still_open.get(rule.name)
        if alert and summary:
            lifecycle.restate(alert, summary)
        patience = rule.resolve_after if alert else rule.open_after
        if bool(summary) == bool(alert) or patience is None:
            continue
        since = watch.turning.get(rule.name, at.timestamp())
        if at.timestamp() - since < patience:
            turning[rule.name] = since
        elif alert:
            lifecycle.resolve(alert)
        else:
            lifecycle.open_alert(
                name=rule.name,
                severity=rule.severity,
                summary=summary,
                subscriptions=now.run.subscriptions,
            )
    watch.turning, watch.looked_at = turning, at
    watch.save(update_fields=["turning", "looked_at", "offset", "steady_since"])


LOOK = Chore("look", due, look)
