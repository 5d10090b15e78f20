"""A whole file, as entries and faults."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from billing.ops.files.tables import Table, TableError
from billing.ops.models import Shop
from subscriptions.imports import layouts
from subscriptions.imports.entries import Entry, Fault
from subscriptions.imports.layouts import Options
from subscriptions.imports.rows import RowReader
from subscriptions.models.subscription import MAX_ITEMS


@dataclass
class Reading:
    entries: list[Entry] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    layout: str = ""
    header: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    unknown_products: dict[str, int] = field(default_factory=dict)
    needs_order: bool = False
    roast_guessed: int = 0


def read(shop: Shop, data: bytes, options: Options) -> Reading:
    try:
        table = layouts.read(data, options)
    except TableError as error:
        return Reading(faults=[Fault(None, "", str(error))])
    found = Reading(layout=layouts.name_of(table), header=table.header, columns=table.columns)
    if faults := list(_lacking(table, options)):
        return replace(found, faults=faults)
    reader = RowReader(shop, table, options)
    by_id: dict[str, Entry] = {}
    lines: set[object] = set()
    for row in table.rows():
        if (entry := reader.entry(row)) is None:
            continue
        line = (entry.old_id, row.cells.get("line"), *entry.lines)
        if line in lines:
            reader.fault(
                entry.row, "old_id", "It repeats an earlier row, and would be charged twice."
            )
        elif first := by_id.get(entry.old_id):
            _join(reader, first, entry)
        else:
            found.entries.append(entry)
        if entry.old_id:
            by_id.setdefault(entry.old_id, entry)
            lines.add(line)
    _check_each(reader, found.entries)
    found.faults = sorted(reader.faults, key=lambda fault: fault.row or 0)
    found.unknown_products, found.needs_order = dict(reader.products.unknown), reader.needs_order
    found.roast_guessed = reader.products.roast_guessed
    return found


def _lacking(table: Table, options: Options) -> Iterator[Fault]:
    have = set(table.places)
    lacking = [names[0] for names in layouts.NEEDED if not set(names) & have]
    lacking += [name for name, header in options.columns.items() if header and name not in have]
    for name in dict.fromkeys(lacking):
        yield Fault(None, name, f"The file has no column for {name}. Map one to it.")
    if set(table.header) - {"", *table.columns.values()}:
        for name, *others in layouts.TO_CONFIRM:
            if not {name, *others} & (have | set(options.columns)):
                yield Fault(None, name, f"Which column has the {name}? Map one to it, or map none.")


def _join(reader: RowReader, first: Entry, later: Entry) -> None:
    """Join rows that share an id, which are the items of one subscription."""
    same = replace(later, row=first.row, lines=first.lines, credit=first.credit) == first
    if not same or reader.woo:
        words = f"Row {first.row} has the same id. Only items of one subscription can share one."
        reader.fault(later.row, "old_id", words)
    else:
        first.lines += later.lines


def _check_each(reader: RowReader, entries: list[Entry]) -> None:
    seen: dict[str, int] = {}
    for entry in entries:
        if len(entry.lines) > MAX_ITEMS or all(line.once for line in entry.lines):
            words = f"A box holds up to {MAX_ITEMS} items, and one of them has to be regular."
            reader.fault(entry.row, "sku", words)
        if not entry.old_id and (row := seen.setdefault(entry.digest(), entry.row)) != entry.row:
            words = (
                f"It repeats row {row}, and would be charged twice. Remove it, or give both ids."
            )
            reader.fault(entry.row, "email", words)
