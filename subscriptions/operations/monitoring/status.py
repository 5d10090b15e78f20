from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Count

from billing.models import Attempt
from billing.ops.alerts import lifecycle
from billing.ops.models import Alert, Shop
from subscriptions.models import Subscription
from subscriptions.operations.monitoring import readings
from subscriptions.operations.monitoring.readings import Readings
from subscriptions.operations.monitoring.rules import RULES


@dataclass(frozen=True)
class Trouble:
    name: str
    severity: str
    summary: str
    runbook: str
    # How many rows it is about, where it is about rows.
    count: int | None
    # None if no worker has opened its alert.
    opened_at: str | None


@dataclass(frozen=True)
class Status:
    now: str
    subscriptions: dict[str, int]
    due: int
    oldest_due_seconds: int
    unknown_attempts: int
    renewals_percent: int
    alerts: list[Trouble]


def status() -> Status:
    shop, now = Shop.load(), readings.read()
    by_state = dict(Subscription.objects.values_list("state").annotate(count=Count("*")))
    return Status(
        now=now.now.astimezone(shop.zone).isoformat(timespec="seconds"),
        subscriptions={state: by_state.get(state, 0) for state in Subscription.State.values},
        due=now.run.due,
        oldest_due_seconds=now.run.oldest_due_seconds,
        unknown_attempts=Attempt.objects.filter(resolved=False, state="unknown").count(),
        renewals_percent=now.renewals_percent,
        alerts=sorted(_troubles(shop, now), key=lambda trouble: trouble.severity),
    )


def _troubles(shop: Shop, now: Readings) -> Iterator[Trouble]:
    """The open alerts, and what is plain with no worker: stopped rows, and no worker running."""
    alerts = {alert.name: alert for alert in lifecycle.still_open()}
    for rule in RULES:
        if (rule.name in now.concerns or rule.name == "worker_stopped") and (
            summary := rule.check(now)
        ):
            unopened = Alert(name=rule.name, severity=rule.severity)
            alerts.setdefault(rule.name, unopened).summary = summary
    for name, alert in alerts.items():
        opened_at = alert.opened_at.astimezone(shop.zone).isoformat(timespec="seconds")
        yield Trouble(
            name=name,
            severity=alert.severity,
            summary=alert.summary,
            runbook=alert.runbook,
            count=now.concerns.get(name),
            opened_at=opened_at if alert.pk else None,
        )
