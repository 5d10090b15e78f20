from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_safe

from billing.ops.admin.columns import Column, anchor, badge, link
from billing.ops.admin.pages import WorkPage
from billing.ops.admin.panels import Panel, Special, Table, facts, related, table, trouble
from billing.ops.admin.views import require
from billing.ops.files import spreadsheets
from fulfillment.models import Task
from fulfillment.shipping import bulk_work


def _state(task: Task) -> str:
    if task.set_aside_at:
        return badge("Set aside", "bad")
    if not task.finished_at:
        return badge(f"{task.done:,} of {task.total:,}", "waiting")
    if task.errors:
        return badge(f"Done, but for {len(task.errors):,} rows", "bad")
    return badge("Done", "good")


def _day(task: Task) -> str:
    day = task.roast_day
    return anchor(reverse("roast-day", args=[day.on]), day) if day else ""


def _count(name: str) -> Column:
    return Column(name.replace("_", " "), lambda task: f"{task.counts[name]:,}")


COLUMNS = [
    Column("task", link, order="id"),
    Column("begun", "created_at"),
    Column("by", "by"),
    Column("progress", _state),
]


def tasks_table(**where: Any) -> Table:
    rows = Task.objects.defer("items").order_by("-id")
    return related("Exports, imports and bulk changes", rows, COLUMNS, **where)


@admin.register(Task)
class TaskAdmin(WorkPage):
    introduction = "They are begun on a roast day's page, and kept for a week."
    list_display = [*COLUMNS, Column("roast day", _day)]
    list_filter = ["kind"]
    concealed = ["items", "errors"]
    ordering = ["-id"]
    routes = {"file": "<slug:object_id>/orders.csv"}
    queryset = Task.objects.select_related("roast_day").defer("items")

    @method_decorator(require_safe)
    def file_view(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        require(request, "fulfillment.change_shipment")
        exports = self.get_queryset(request).filter(kind=Task.Kind.EXPORT).exclude(finished_at=None)
        task = get_object_or_404(exports, public_id=object_id)
        return spreadsheets.download(
            f"orders-{task.terms['layout']}-{task.pk}", bulk_work.exported(task)
        )

    def status(self, row: Task) -> str:
        return _state(row)

    def panels(self, request: HttpRequest, row: Task) -> Iterator[Panel]:
        yield Special("admin/roastery/task.html", {"task": row})
        counts = map(_count, row.counts)
        yield facts("Task", row, [Column("roast day", _day), Column("by", "by"), *counts])
        yield trouble(row)
        columns = [Column(name, itemgetter(name)) for name in ("row", "column", "message")]
        yield table("Rows that were not applied", row.errors, columns)
