"""Reads a CSV or xlsx file as people save it: under a title, with any separator or header case."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO, TextIOWrapper
from itertools import islice
from zipfile import BadZipFile, ZipFile

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

# A header is looked for in so many rows.
TOP_ROWS = 30
SEPARATORS = ",;\t|"
# A spreadsheet keeps 15 digits of a number.
EXACT_BELOW = 10**15
UNZIPS_TO = 10
BROKEN = ["\0"]

# Reads the file from its start, each time that it is called.
Reader = Callable[[], Iterator[Sequence[object]]]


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
        """With all the fields, unless some are named."""
        places = {name: n for name, n in self.places.items() if name in fields or not fields}
        titles, width = {name: self.header[n] for name, n in places.items()}, len(self.header)
        for number, row in enumerate(self._body(), start=self.header_row + 1):
            cells = {name: _text(row[n]) if n < len(row) else "" for name, n in places.items()}
            if cells != titles and (any(cells.values()) or any(map(_text, row))):
                yield Row(number, cells, too_long=any(map(_text, row[width:])))

    def _body(self) -> Iterator[Sequence[object]]:
        return islice(self.reader(), self.header_row, None)

    def check(self, most_rows: int) -> None:
        count = 0
        for number, row in enumerate(self._body(), start=self.header_row + 1):
            if row is BROKEN:
                raise TableError(
                    f"Row {number} has a quotation mark that is never closed, or closed mid-cell."
                )
            if (count := count + any(row)) > most_rows:
                raise TableError(f"The file has over {most_rows:,} rows. Split it.")


def read(
    data: bytes, headers: Mapping[str, Sequence[str]], *, most_bytes: int, most_rows: int
) -> Table:
    """`headers` has each field's possible headers, the best first."""
    if len(data) > most_bytes:
        raise TableError(f"The file is over {most_bytes // 10**6} MB. Split it.")
    wanted = {field: list(map(plain, names)) for field, names in headers.items()}
    try:
        readers = _sheets(data, most_bytes) if data.startswith(b"PK\3\4") else _splits(data)
        table = max(
            (table for reader in readers for table in _possible_tables(reader, wanted)),
            key=lambda table: (len(table.places), sum(map(bool, table.header))),
            default=Table([], {}, 0, lambda: iter(())),
        )
        table.check(most_rows)
    except (CalamineError, BadZipFile) as error:
        raise TableError(f"The file is not a spreadsheet that can be read ({error}).") from None
    return table


def _splits(data: bytes) -> list[Reader]:
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text)[:100]:
        raise TableError("The file is neither CSV nor xlsx. Save it as one of those.")
    utf8 = text.output()
    return [partial(_split, utf8, separator) for separator in SEPARATORS]


def _split(utf8: bytes, separator: str) -> Iterator[Sequence[object]]:
    lines = TextIOWrapper(BytesIO(utf8), "utf-8", newline="")
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        yield BROKEN  # an error only if this turns out to be the file's separator


def _sheets(data: bytes, most_bytes: int) -> list[Reader]:
    if sum(part.file_size for part in ZipFile(BytesIO(data)).infolist()) > UNZIPS_TO * most_bytes:
        raise TableError("The spreadsheet is too large once it is unpacked. Split it.")
    book = CalamineWorkbook.from_filelike(BytesIO(data))
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return [sheet.iter_rows for sheet in sheets]


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < EXACT_BELOW else f"{cell:.6G}"
    text = str(cell).replace("\0", "").replace("\u200b", "").strip()
    if not text.startswith(("=", "'")):
        return text
    # Two ways of making a spreadsheet keep digits as text.
    return text[2:-1] if re.fullmatch(r'="[^"]*"', text) else re.sub(r"\A'(?=[-+=@\d])", "", text)


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold().replace("#", "number"))


def _possible_tables(reader: Reader, wanted: Mapping[str, list[str]]) -> Iterator[Table]:
    for number, row in enumerate(islice(reader(), TOP_ROWS), start=1):
        header = list(map(_text, row))
        names = list(map(plain, header))
        found = {field: [x for x in known if x in names] for field, known in wanted.items()}
        places = {field: names.index(known[0]) for field, known in found.items() if known}
        yield Table(header, places, number, reader)
