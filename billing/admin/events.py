"""Stripe's events, and the sweep that fetches those that no webhook brought."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from djstripe.models import Event

from billing import gateway
from billing.events import mirror
from billing.models import Attempt, Checkout, EventReceipt, SweepCursor
from billing.ops.admin.columns import Column, badge, link, waiting_badge
from billing.ops.admin.filters import by_day, one_of
from billing.ops.admin.pages import RecordPage, WorkPage
from billing.ops.admin.panels import Panel, as_json, facts, trouble
from billing.safeguards import sweep


def without_secrets(data: Any) -> Any:
    """Hide each client secret and URL, which would let its holder pay or act as the customer."""
    if isinstance(data, list):
        return [without_secrets(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {
        key: "[hidden]" if value and key.endswith(("url", "secret")) else without_secrets(value)
        for key, value in data.items()
    }


def _state(receipt: EventReceipt) -> str:
    return badge("Processed", "good") if receipt.processed_at else waiting_badge(receipt)


def _ours(subject: dict[str, Any]) -> Attempt | Checkout | None:
    ids = [value for key in ("id", "payment_intent") if isinstance(value := subject.get(key), str)]
    return (
        Checkout.objects.filter(stripe_id__in=ids).first()
        or Attempt.objects.filter(stripe_intent_id__in=ids, stripe_intent_id__gt="").first()
    )


BY_STATE = one_of(
    "state",
    "processed",
    no=("Not processed", Q(processed_at=None)),
    yes=("Processed", ~Q(processed_at=None)),
)


RECEIVED = Column("received", "received_at")
SOURCE = Column("came by", "source")


BY_TYPE = one_of("type", "type", **{t: (t, Q(type=t)) for t in sorted(gateway.EVENT_TYPES)})


@admin.register(EventReceipt)
class EventAdmin(WorkPage):
    list_display = [
        Column("event", lambda receipt: link(receipt, receipt.type), order="type"),
        Column("id", "stripe_id"),
        Column("state", _state),
        SOURCE,
        RECEIVED,
    ]
    list_filter = [BY_STATE, "source", BY_TYPE, by_day("received_at", "date")]
    search_fields = ["stripe_id__exact", "type"]
    search_help_text = "Type, event id or object id"
    ordering = ["-id"]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        found, _ = super().get_search_results(request, queryset, search_term)
        if "_" in search_term and "." not in search_term and not search_term.startswith("evt_"):
            about = Event.objects.filter(data__object__id=search_term.strip())
            found |= queryset.filter(stripe_id__in=about.values("id"))
        return found, False

    def heading(self, row: EventReceipt) -> str:
        return row.type

    def panels(self, request: HttpRequest, row: EventReceipt) -> Iterator[Panel]:
        stored = Event.objects.filter(id=row.stripe_id).exists()
        payload = mirror.load_event(row.stripe_id) if stored else {}
        about = Column("about", lambda _: _ours(payload.get("data", {}).get("object") or {}))
        processed = Column("processed", "processed_at")
        yield facts("Event", row, [Column("id", "stripe_id"), about, SOURCE, RECEIVED, processed])
        yield trouble(row)
        note = "As Stripe sent it, so amounts are in minor units. Secrets and links are hidden."
        yield as_json("Payload", without_secrets(payload), note=note)


CAUGHT_UP = Column("last caught up", "caught_up_at")
LAST_ERROR = Column("last error", "last_error")


@admin.register(SweepCursor)
class SweepAdmin(RecordPage):
    introduction = (
        "Nextbag reads Stripe's list of events every few minutes, in case a webhook was lost. "
        "Renewals wait while it can't, and go on by themselves once it can."
    )
    list_display = [Column("sweep", lambda row: link(row, "Event sweep")), CAUGHT_UP, LAST_ERROR]
    ordering = ["id"]

    def heading(self, row: SweepCursor) -> str:
        return "Event sweep"

    def status(self, row: SweepCursor) -> str:
        return badge("Up to date", "good") if sweep.is_fresh() else badge("Behind", "bad")

    def panels(self, request: HttpRequest, row: SweepCursor) -> Iterator[Panel]:
        yield facts("Sweep", row, [CAUGHT_UP, Column("pass began", "pass_began_at"), LAST_ERROR])
