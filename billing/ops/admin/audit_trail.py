from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.utils.text import capfirst

from billing.ops import ids
from billing.ops.admin.columns import Column, anchor, link, show, url_of_id
from billing.ops.admin.filters import IndexedInWords, by_day
from billing.ops.admin.pages import RecordPage
from billing.ops.admin.panels import WHEN, WHO, WHY, Panel, facts, what
from billing.ops.audit_words import with_dates_in_full
from billing.ops.models import AuditEntry
from billing.ops.web.middleware import shop_of


def _numbers(entries: Sequence[AuditEntry]) -> dict[str, str]:
    """The numbers, such as INV-000012, of those of these entries' subjects that have one."""
    subjects = [entry.subject for entry in entries]
    numbered: list[Any] = [
        model for model in apps.get_models() if isinstance(getattr(model, "number", 0), property)
    ]
    return {
        row.public_id: row.number
        for model in numbered
        if hasattr(model, "public_id")
        for row in model.objects.filter(public_id__in=subjects).only("public_id")
    }


def _kind(public_id: str) -> str:
    """Name a row by its id alone: "Subscription", or "Roast day, Monday 18 January 2027"."""
    kind, _, rest = public_id.partition("-")
    if kind == "month":
        return f"{date.fromisoformat(f'{rest}-01'):%B %Y}"
    model, day = ids.model_of(public_id), with_dates_in_full(rest)
    name = capfirst(str(model._meta.verbose_name) if model else kind)
    return name if day == rest else f"{name}, {day}"


def _link(request: HttpRequest, public_id: str, name: str) -> str:
    model, url = ids.model_of(public_id), url_of_id(public_id)
    may_open = model and url and admin.site.get_model_admin(model).has_view_permission(request)
    return anchor(url, name) if may_open else name


def _name_subjects(request: HttpRequest, entries: Sequence[Any]) -> None:
    """Give each entry its `about`: what it concerns, as a link if the reader can follow it."""
    numbers = _numbers(entries)
    for entry in entries:
        name = entry.details.get("subject_name") or numbers.get(entry.subject)
        name = name or _kind(entry.subject)
        entry.about = name if entry.action == "deleted" else _link(request, entry.subject, name)


ABOUT = Column("about", lambda entry: entry.about, order="subject")


@admin.register(AuditEntry)
class AuditEntryAdmin(RecordPage):
    list_filter = [("actor_kind", IndexedInWords), ("action", IndexedInWords), by_day("at", "date")]
    search_fields = ["subject__exact", "actor", "reason", "details__subject_name"]
    indexed_searches = ["subject"]
    search_help_text = "Id, staff email, reason, or what was edited"
    ordering = ["-id"]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        when = Column("when", lambda entry: link(entry, show(entry.at)), order="at")
        return [when, ABOUT, WHO, what(shop_of(request).currency), WHY]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        found = super().get_changelist_instance(request)
        _name_subjects(request, found.result_list)
        return found

    def panels(self, request: HttpRequest, row: AuditEntry) -> Iterator[Panel]:
        _name_subjects(request, [row])
        who = Column("who", lambda entry: _link(request, entry.actor, entry.who))
        said = what(shop_of(request).currency)
        by = WHO if row.actor_kind == "staff" else who
        yield facts("Entry", row, [WHEN, ABOUT, by, said, WHY])
