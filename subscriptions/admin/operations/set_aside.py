"""All work that ran out of tries, of whatever kind, and handing it back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from billing.ops import audit
from billing.ops.admin import actions
from billing.ops.admin.columns import link
from billing.ops.audit import Actor
from billing.ops.jobs import leases
from billing.ops.models import Alert, AlertMessage, Leased, Retried, Shop
from subscriptions.lifecycle import holds
from subscriptions.models import Subscription
from subscriptions.operations.monitoring import attention

MOST_SHOWN = 10


@dataclass(frozen=True)
class Pile:
    rows: QuerySet[Any]

    @property
    def name(self) -> str:
        return str(self.rows.model._meta.model_name)

    @property
    def title(self) -> str:
        return str(self.rows.model._meta.verbose_name_plural)

    def allows(self, request: HttpRequest, verb: str) -> bool:
        """Whether the user may do that to these rows. An alert's messages go by the alert."""
        options = (Alert if self.rows.model is AlertMessage else self.rows.model)._meta
        names = {f"{options.app_label}.{v}_{options.model_name}" for v in (verb, "change")}
        return any(request.user.has_perm(name) for name in names)

    def first(self) -> list[dict[str, object]]:
        name = link if admin.site.is_registered(self.rows.model) else str
        rows = self.rows.order_by("pk")[:MOST_SHOWN]
        return [{"pk": row.pk, "name": name(row), "error": _error(row)} for row in rows]


def _error(row: Leased) -> str:
    if isinstance(row, Subscription):
        return row.hold_note
    return row.last_error if isinstance(row, Retried) else leases.NEVER_GIVEN_BACK


def piles() -> Iterator[Pile]:
    yield Pile(attention.set_aside(Subscription))
    for model in apps.get_models():
        if issubclass(model, Leased) and model is not Subscription:
            yield Pile(attention.set_aside(model))


def retry(rows: QuerySet[Any], actor: Actor) -> int:
    """Hand back as many of the rows as a request has time for. Returns how many."""
    chosen = list(rows.order_by("pk")[: actions.MOST_AT_ONCE])
    for row in chosen:
        if isinstance(row, Subscription):
            holds.lift(subscription_id=row.pk, actor=actor)
        elif isinstance(row, Retried):
            actions.try_again(row, actor)
        else:
            leases.give_up(row)
    if chosen:
        # Some kinds have no audit trail of their own.
        kind = str(rows.model._meta.verbose_name_plural)
        audit.record(actor, "work_retried", Shop.load(), kind=kind, count=len(chosen))
    return len(chosen)
