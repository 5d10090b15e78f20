"""CSV for people to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain

from django.http import StreamingHttpResponse

Rows = Iterable[Iterable[object]]


def as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{value}" if formula else value


def line(cells: Iterable[object]) -> str:
    text = StringIO()
    # Quoted throughout, so that a spreadsheet which splits on semicolons can't split a name.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(map(as_text, cells))
    return text.getvalue()


def lines(header: Iterable[str], rows: Rows) -> Iterator[str]:
    yield "\ufeff"  # Without this mark, Excel does not read UTF-8.
    yield from map(line, chain([header], rows))


def without_column(name: str, text: Iterable[str]) -> Iterator[str]:
    """Leave a column out of CSV that `line` wrote, if its header has one of that name."""
    rows = (row for piece in text for row in csv.reader(StringIO(piece, newline="")))
    header = next(rows)
    for row in chain([header], rows):
        yield line(cell for title, cell in zip(header, row, strict=True) if title != name)


def download(name: str, text: Iterable[str]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        text,
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
    )
