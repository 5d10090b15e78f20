from dataclasses import dataclass

from django.db.models import Count, Min

from billing.models import Attempt
from billing.ops import clock
from billing.ops.models import Shop
from subscriptions import renewals
from subscriptions.models import Subscription
from subscriptions.monitoring.attention import concerns


@dataclass(frozen=True)
class Alert:
    name: str
    summary: str
    count: int


@dataclass(frozen=True)
class Status:
    now: str
    subscriptions: dict[str, int]
    due: int
    oldest_due_seconds: int
    unknown_attempts: int
    renewals_percent: int
    alerts: list[Alert]


def status() -> Status:
    shop = Shop.load()
    now = clock.now()
    by_state = dict(Subscription.objects.values_list("state").annotate(Count("id")))
    due = renewals.due(shop).aggregate(count=Count("id"), oldest=Min("renews_on"))
    since = shop.renewals_begin_at(due["oldest"]) if due["oldest"] else now
    return Status(
        now=now.astimezone(shop.zone).isoformat(timespec="seconds"),
        subscriptions={state: by_state.get(state, 0) for state in Subscription.State.values},
        due=due["count"],
        oldest_due_seconds=int((now - since).total_seconds()),
        unknown_attempts=Attempt.objects.filter(resolved=False, state="unknown").count(),
        renewals_percent=shop.renewals_percent,
        alerts=[Alert(c.name, c.summary, n) for c in concerns() if (n := c.rows.count())],
    )
