"""Reads a CSV or xlsx file as people save it: under a title, with any separator or header case."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from zipfile import BadZipFile, ZipFile

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

# A header is looked for in so many rows.
TOP_ROWS = 30
SEPARATORS = ",;\t|"
# A spreadsheet keeps 15 digits of a number.
EXACT_BELOW = 10**15
UNZIPS_TO = 30
BROKEN = ["\0"]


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
    # For each field that the file has, its header there.
    columns: dict[str, str]
    rows: Iterator[Row]


def read(data: bytes, headers: Mapping[str, Sequence[str]], *, most_bytes: int) -> Table:
    """`headers` has each field's possible headers, the best first."""
    if len(data) > most_bytes:
        raise TableError(f"The file is over {most_bytes // 10**6} MB. Split it.")
    try:
        candidates = _sheets(data, most_bytes) if data.startswith(b"PK\3\4") else _splits(data)
        best = max((_find_header(rows, headers) for rows in candidates), key=lambda x: len(x[0]))
    except (CalamineError, BadZipFile) as error:
        raise TableError(f"The file is not a spreadsheet that can be read ({error}).") from None
    places, header, rows = best
    return Table({field: header[n] for field, n in places.items()}, _body(places, header, rows))


Numbered = Iterator[tuple[int, list[str]]]


def _splits(data: bytes) -> Iterator[Numbered]:
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise TableError("The file is neither CSV nor xlsx. Save it as one of those.")
    for separator in SEPARATORS:
        yield _split(str(text), separator)


def _split(text: str, separator: str) -> Numbered:
    lines = StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, row in enumerate(reader, start=1):
            yield number, list(map(_text, row))
    except csv.Error:
        # An error only if this turns out to be the file's separator.
        yield number + 1, BROKEN


def _sheets(data: bytes, most_bytes: int) -> Iterator[Numbered]:
    if sum(part.file_size for part in ZipFile(BytesIO(data)).infolist()) > UNZIPS_TO * most_bytes:
        raise TableError("The spreadsheet is too large once it is unpacked. Split it.")
    book = CalamineWorkbook.from_filelike(BytesIO(data))
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name).iter_rows()
        yield ((number, list(map(_text, row))) for number, row in enumerate(rows, start=1))


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < EXACT_BELOW else f"{cell:.6G}"
    text = str(cell).replace("\0", "").replace("\u200b", "").strip()
    # Two ways of making a spreadsheet keep digits as text.
    return text[2:-1] if re.fullmatch(r'="[^"]*"', text) else re.sub(r"\A'(?=[-+=@\d])", "", text)


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold().replace("#", "number"))


def _find_header(
    rows: Numbered, headers: Mapping[str, Sequence[str]]
) -> tuple[dict[str, int], list[str], Iterable[tuple[int, list[str]]]]:
    top = list(islice(rows, TOP_ROWS))

    def places(row: list[str]) -> dict[str, int]:
        names = list(map(plain, row))
        found = {
            field: [names.index(plain(name)) for name in known if plain(name) in names]
            for field, known in headers.items()
        }
        return {field: at[0] for field, at in found.items() if at}

    if not top:
        return {}, [], []
    at = max(range(len(top)), key=lambda n: len(places(top[n][1])))
    header = top[at][1]
    return places(header), header, (row for part in (top[at + 1 :], rows) for row in part)


def _body(
    places: dict[str, int], header: list[str], rows: Iterable[tuple[int, list[str]]]
) -> Iterator[Row]:
    for number, row in rows:
        if row is BROKEN:
            raise TableError(
                f"Row {number} has a quotation mark that is never closed, or closed in mid-cell."
            )
        if any(row) and row != header:
            cells = {field: row[n] if n < len(row) else "" for field, n in places.items()}
            yield Row(number, cells, too_long=any(row[len(header) :]))
