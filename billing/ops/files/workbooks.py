"""Turns each sheet of an xlsx or ods file into CSV, within a bound on memory."""

import csv
from io import BytesIO, TextIOWrapper
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError

from billing.ops.files import confined
from billing.ops.files.confined import TooLargeError, UnreadableError

MOST_SHEETS = 100
MOST_MEMORY = 3_000_000_000
# Enough for a sheet that is full of short cells.
MEMORY_A_BYTE = 50
# Empty cells count too, as far as the last one that is filled.
MEMORY_A_CELL = 64
# A spreadsheet keeps 15 digits of a number.
EXACT_BELOW = 10**15
# UTF-8 never has this byte.
END_OF_SHEET = b"\xff"


def sheets(data: bytes) -> list[bytes]:
    """Return each sheet as CSV in UTF-8. Raises an UnreadableError or a TooLargeError."""
    seconds = 10 + 5 * len(data) // 10**6
    text = confined.run(convert, data, memory=_memory_for(data), seconds=seconds)
    return text.split(END_OF_SHEET)[:-1]


def _memory_for(data: bytes) -> int:
    return min(max(confined.LEAST_MEMORY, MEMORY_A_BYTE * len(data)), MOST_MEMORY)


def convert(data: bytes) -> bytes:
    """Turn a workbook into its sheets' CSV, joined. It runs in the confined process."""
    try:
        return _convert(data)
    except (MemoryError, TooLargeError, UnreadableError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in calamine is not an Exception
        if "Cell limit exceeded" in str(error):
            raise TooLargeError from None
        raise UnreadableError(
            f"The file is not a spreadsheet that can be read ({str(error)[:200]})."
        ) from None


def _convert(data: bytes) -> bytes:
    memory = _memory_for(data)
    if sum(part.file_size for part in ZipFile(BytesIO(data)).infolist()) > memory:
        raise TooLargeError
    book = CalamineWorkbook.from_filelike(BytesIO(data))
    if len(book.sheet_names) > MOST_SHEETS:
        raise UnreadableError(f"The file has over {MOST_SHEETS} sheets. Save one of them as CSV.")
    output = BytesIO()
    text = TextIOWrapper(output, "utf-8", newline="", write_through=True)
    writer, cells = csv.writer(text), 0
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if (cells := cells + sheet.height * sheet.width) > memory // MEMORY_A_CELL:
            raise TooLargeError
        for row in sheet.iter_rows(preserve_errors=True):
            while row and row[-1] == "":
                row.pop()
            writer.writerow(map(_text, row))
            # The caller has no limit of its own, and will hold a few copies of this.
            if output.tell() > memory // 10:
                raise TooLargeError
        output.write(END_OF_SHEET)
    return output.getvalue()


def _text(cell: object) -> str:
    if isinstance(cell, CellError):  # such as #N/A. An empty price would mean the catalog's
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < EXACT_BELOW else f"{cell:.6G}"
    return str(cell)
