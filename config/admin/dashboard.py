"""The home page. Each figure leads to its rows, and is shown only to those who may see them."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Model
from django.http import HttpRequest

from billing.admin.attempts import unknown_url
from billing.models import Attempt
from billing.ops import clock
from billing.ops.admin.columns import list_url
from billing.ops.middleware import shop_of
from billing.ops.models import Alert
from config.admin.concerns import concern_url
from config.admin.operations.health import open_alerts
from config.admin.sidebar import may_view
from fulfillment.models import Shipment
from fulfillment.roast_days import RoastCalendar
from subscriptions.models import Incident, Subscription
from subscriptions.monitoring.attention import concerns
from subscriptions.monitoring.status import status


@dataclass(frozen=True)
class Figure:
    label: str
    count: int
    url: str
    model: type[Model]


def context(request: HttpRequest, page: dict[str, Any]) -> dict[str, Any]:
    now = clock.now()
    shop = status()
    slot = RoastCalendar.load(shop_of(request)).first_open(now)

    def parcels(label: str, rows: Any, **filters: object) -> Figure:
        return Figure(label, rows.count(), list_url(Shipment, **filters), Shipment)

    groups = {
        "alerts": [
            Figure(concern.summary, count, concern_url(concern), concern.rows.model)
            for concern in concerns()
            if (count := concern.rows.count())
        ],
        "states": [
            Figure(
                Subscription.State(state).label,
                count,
                list_url(Subscription, state__exact=state),
                Subscription,
            )
            for state, count in shop.subscriptions.items()
        ],
        "payments": [
            Figure("Due now", shop.due, list_url(Subscription, renews="due"), Subscription),
            Figure("Unknown attempts", shop.unknown_attempts, unknown_url(), Attempt),
        ],
        "parcels": [
            parcels("Boxes so far", Shipment.objects.filter(roast_day__on=slot.on), day=slot.on),
            parcels(
                "Released, to ship",
                Shipment.objects.filter(state=Shipment.State.RELEASED),
                state__exact=Shipment.State.RELEASED,
            ),
        ],
    }
    visible = {
        name: [figure for figure in figures if may_view(request, figure.model)]
        for name, figures in groups.items()
    }
    return {
        **page,
        **visible,
        "now": now,
        "roast_day": slot,
        "incident": Incident.objects.filter(closed_at=None).first(),
        "open_alerts": open_alerts() if may_view(request, Alert) else None,
    }
