"""The boxes of which a record's page is made. Each names its template."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import QuerySet
from django.utils.html import format_html

from billing.ops import audit_words
from billing.ops.admin.columns import NOTHING, Column, aside, lines, list_url
from billing.ops.models import AuditEntry, Retried

MOST_ROWS = 50
# From minor units and a currency to text. A higher layer, which knows how, puts its function here.
money_formats: list[Callable[[int, str], str]] = []


@dataclass(frozen=True)
class Facts:
    template = "admin/panels/facts.html"
    title: str
    facts: list[tuple[str, str]]


@dataclass(frozen=True)
class Cell:
    text: str
    numeric: bool


@dataclass(frozen=True)
class Table:
    template = "admin/panels/table.html"
    title: str
    headers: list[Cell]
    rows: list[list[Cell]]
    empty: str = ""
    totals: Sequence[tuple[str, str]] = ()
    # Set when the rows are another page's, and are shown only to those who may open that page.
    permission: str = ""
    more_url: str = ""
    printed: bool = True


@dataclass(frozen=True)
class Text:
    template = "admin/panels/text.html"
    title: str
    text: str
    note: str = ""
    code: bool = False


@dataclass(frozen=True)
class Frame:
    """A whole HTML document, which can run nothing."""

    template = "admin/panels/frame.html"
    title: str
    html: str
    note: str


@dataclass(frozen=True)
class Special:
    """A box with a template of its own, which only one page has."""

    template: str
    context: dict[str, Any]


Panel = Facts | Table | Text | Frame | Special


def facts(title: str, row: object, columns: Iterable[Column]) -> Facts:
    """A box of those columns that have something to say about this row."""
    shown = [(column.short_description, column(row)) for column in columns]
    return Facts(title, [(name, value) for name, value in shown if value != NOTHING])


def table(
    title: str,
    rows: Iterable[object],
    columns: Sequence[Column],
    *,
    empty: str = "",
    totals: Sequence[tuple[str, str]] = (),
) -> Table:
    headers = [Cell(column.short_description, column.numeric) for column in columns]
    cells = [[Cell(column(row), column.numeric) for column in columns] for row in rows]
    return Table(title, headers, cells, empty, totals)


def related(
    title: str, rows: QuerySet[Any], columns: Sequence[Column], *, empty: str = "", **where: object
) -> Table:
    """The first rows of another model's list. `where` selects them, here and on that list."""
    found = list(rows.filter(**where)[: MOST_ROWS + 1])
    options = rows.model._meta
    return replace(
        table(title, found[:MOST_ROWS], columns, empty=empty),
        permission=f"{options.app_label}.view_{options.model_name}",
        more_url=list_url(rows.model, **where) if len(found) > MOST_ROWS else "",
    )


def as_json(title: str, data: object, *, note: str = "") -> Text:
    text = json.dumps(data, indent=2, sort_keys=True, ensure_ascii=False, cls=DjangoJSONEncoder)
    return Text(title, text, note, code=True)


def trouble(row: Retried) -> Facts:
    """A box of a worker's failures with this row. With none it is empty, and left off the page."""
    columns = [
        Column("set aside", "set_aside_at"),
        Column("failed tries", lambda row: row.tries or None),
        Column("last error", "last_error"),
    ]
    return facts("Trouble", row, columns if row.last_error or row.set_aside_at else [])


def what(currency: str) -> Column:
    """A column of what audit entries say. With no currency, their amounts are left out."""

    def show_amount(amount: int) -> str:
        return money_formats[0](amount, currency)

    def read(entry: AuditEntry) -> str:
        details = audit_words.particulars(entry, show_amount if currency else None)
        said = lines([entry.headline, *map(aside, details)])
        return format_html('<div class="nb-said">{}</div>', said)

    return Column("what", read, order="action")


WHEN = Column("when", "at")
WHO = Column("who", "who", order="actor")
WHY = Column("why", audit_words.why, order="reason")


def history(public_id: str, *, currency: str = "") -> Table:
    """A box of a row's audit trail, which whoever may see the row may see."""
    entries = AuditEntry.objects.order_by("-id")
    found = related("Audit trail", entries, [WHEN, WHO, what(currency), WHY], subject=public_id)
    return replace(found, permission="", printed=False)
