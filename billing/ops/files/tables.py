"""Reads a CSV or xlsx file as people save it: under a title, with any separator or header case."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import islice

from charset_normalizer import from_bytes

from billing.ops.files import confined, workbooks

# A header is looked for in so many rows and columns.
TOP_ROWS, LEFT_COLUMNS = 30, 1000
SEPARATORS = ",;\t|"
# In characters. Each takes up to 30 bytes once the row is split into cells.
LONGEST_ROW = 500_000
# These stand for a row that can't be read, and end the file.
BROKEN, TOO_LONG = ["\0"], ["\0"]
TOO_LARGE = (
    "The spreadsheet is too large to open. A stray cell far below or beside the table can cause "
    "this. Copy the table into a new file, or save it as CSV."
)

# Reads the file from its start, each time that it is called.
Reader = Callable[[], Iterator[Sequence[str]]]


class TableError(Exception):
    """The whole file can't be read. The message says why."""


@dataclass(frozen=True)
class Row:
    # As a spreadsheet numbers it.
    number: int
    cells: dict[str, str]
    # It has more cells than the header, so they may have slipped sideways.
    too_long: bool


@dataclass(frozen=True)
class Table:
    header: list[str]
    # For each field that the file has, its place in the header.
    places: dict[str, int]
    header_row: int
    reader: Reader

    @property
    def columns(self) -> dict[str, str]:
        return {field: self.header[n] for field, n in self.places.items()}

    def rows(self, *fields: str) -> Iterator[Row]:
        """Yield the rows that are not empty, with the named fields, or else all of them."""
        places = {name: n for name, n in self.places.items() if name in fields or not fields}
        titles, width = {name: self.header[n] for name, n in places.items()}, len(self.header)
        for number, row in enumerate(self._body(), start=self.header_row + 1):
            cells = {name: _text(row[n]) if n < len(row) else "" for name, n in places.items()}
            if cells != titles and (any(cells.values()) or any(map(_text, row))):
                yield Row(number, cells, too_long=any(map(_text, row[width:])))

    def _body(self) -> Iterator[Sequence[str]]:
        return islice(self.reader(), self.header_row, None)

    def check(self, most_rows: int) -> None:
        count = 0
        for number, row in enumerate(self._body(), start=self.header_row + 1):
            if row is BROKEN:
                raise TableError(
                    f"Row {number} has a quotation mark that is never closed, or closed mid-cell."
                )
            if row is TOO_LONG:
                raise TableError(f"Row {number} has over {LONGEST_ROW:,} characters. Shorten it.")
            if (count := count + any(row)) > most_rows:
                raise TableError(f"The file has over {most_rows:,} rows. Split it.")


def read(
    data: bytes, headers: Mapping[str, Sequence[str]], *, most_bytes: int, most_rows: int
) -> Table:
    """Find the table in a file. `headers` has each field's possible headers, the best first."""
    if len(data) > most_bytes:
        raise TableError(f"The file is over {most_bytes // 10**6} MB. Split it.")
    wanted = {field: list(map(plain, names)) for field, names in headers.items()}
    readers = _sheets(data) if data.startswith(b"PK\3\4") else _splits(data)
    table = max(
        (table for reader in readers for table in _possible_tables(reader, wanted)),
        key=lambda table: (len(table.places), sum(map(bool, table.header))),
        default=Table([], {}, 0, lambda: iter(())),
    )
    table.check(most_rows)
    return table


def _splits(data: bytes) -> list[Reader]:
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text)[:100]:
        raise TableError("The file is neither CSV nor xlsx. Save it as one of those.")
    utf8 = text.output()
    return [partial(_split, utf8, separator) for separator in SEPARATORS]


def _split(utf8: bytes, separator: str) -> Iterator[Sequence[str]]:
    file, length = TextIOWrapper(BytesIO(utf8), "utf-8", newline=""), 0

    def lines() -> Iterator[str]:
        nonlocal length  # of the row so far: a quoted cell can span lines
        while line := file.readline(LONGEST_ROW + 1):
            if (length := length + len(line)) > LONGEST_ROW:
                raise csv.Error
            yield line

    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            length = 0
            yield row
    except csv.Error:
        # An error only if this turns out to be the file's separator.
        yield TOO_LONG if length > LONGEST_ROW else BROKEN


def _sheets(data: bytes) -> list[Reader]:
    try:
        return [partial(_split, sheet, ",") for sheet in workbooks.sheets(data)]
    except confined.UnreadableError as error:
        raise TableError(str(error)) from None
    except confined.TooLargeError:
        raise TableError(TOO_LARGE) from None


def _text(cell: str) -> str:
    text = cell.replace("\0", "").replace("\u200b", "").strip()
    if not text.startswith(("=", "'")):
        return text
    # Two ways of making a spreadsheet keep digits as text.
    return text[2:-1] if re.fullmatch(r'="[^"]*"', text) else re.sub(r"\A'(?=[-+=@\d])", "", text)


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold().replace("#", "number"))


def _possible_tables(reader: Reader, wanted: Mapping[str, list[str]]) -> Iterator[Table]:
    for number, row in enumerate(islice(reader(), TOP_ROWS), start=1):
        header = list(map(_text, row[:LEFT_COLUMNS]))
        names = list(map(plain, header))
        found = {field: [x for x in known if x in names] for field, known in wanted.items()}
        places = {field: names.index(known[0]) for field, known in found.items() if known}
        yield Table(header, places, number, reader)
