from collections.abc import Iterator

from django.contrib import admin
from django.http import HttpRequest

from billing.models import Stoppage
from billing.ops import clock
from billing.ops.admin.columns import Column, badge, duration, link
from billing.ops.admin.filters import by_day
from billing.ops.admin.pages import RecordPage
from billing.ops.admin.panels import Panel, facts


def _state(stoppage: Stoppage) -> str:
    return badge("Over", "quiet") if stoppage.ended_at else badge("In force", "bad")


DETAILS = [
    Column("still ran for", lambda row: f"{row.percent}%" if row.percent else "Nobody"),
    Column("began", "began_at"),
    Column("lasted", lambda row: duration((row.ended_at or clock.now()) - row.began_at)),
    Column("why", "reason"),
]


@admin.register(Stoppage)
class StoppageAdmin(RecordPage):
    introduction = (
        "Each time that renewals did not run for everyone. Customers with an unpaid box get that "
        "time back."
    )
    list_display = [Column("stoppage", link, order="cause"), Column("state", _state), *DETAILS]
    list_filter = ["cause", by_day("began_at", "date")]
    search_fields = ["reason"]
    ordering = ["-id"]

    def panels(self, request: HttpRequest, row: Stoppage) -> Iterator[Panel]:
        yield facts("Stoppage", row, [*DETAILS, Column("ended", "ended_at")])
