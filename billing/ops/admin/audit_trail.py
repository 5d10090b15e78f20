from collections.abc import Iterator

from django.contrib import admin
from django.http import HttpRequest

from billing.ops.admin.columns import Column, link, link_to_id, show
from billing.ops.admin.filters import IndexedValues, by_day
from billing.ops.admin.pages import RecordPage
from billing.ops.admin.panels import SUBJECT, WHAT, WHEN, WHO, WHY, Panel, facts
from billing.ops.models import AuditEntry


@admin.register(AuditEntry)
class AuditEntryAdmin(RecordPage):
    list_display = [
        Column("when", lambda entry: link(entry, show(entry.at)), order="at"),
        SUBJECT,
        WHO,
        WHAT,
        WHY,
    ]
    list_filter = [("actor_kind", IndexedValues), ("action", IndexedValues), by_day("at", "date")]
    search_fields = ["subject__exact", "actor", "reason"]
    indexed_searches = ["subject"]
    search_help_text = "Id, staff email or reason"
    ordering = ["-id"]

    def heading(self, row: AuditEntry) -> str:
        return row.action.replace("_", " ").capitalize()

    def panels(self, request: HttpRequest, row: AuditEntry) -> Iterator[Panel]:
        actor = Column("their id", lambda e: "" if e.actor_kind == "staff" else link_to_id(e.actor))
        yield facts("Entry", row, [WHEN, SUBJECT, WHO, actor, WHAT, WHY])
