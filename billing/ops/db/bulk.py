"""Writing many rows with COPY, where the ORM would spend its time on making objects."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model

# Values by column.
Row = dict[str, Any]


def insert(model: type[Model], rows: Sequence[Row]) -> list[int]:
    """Insert rows, and return their ids. All name the same columns; the rest get their defaults."""
    if not rows:
        return []
    table, given = model._meta.db_table, list(rows[0])
    rest = [f for f in model._meta.concrete_fields if f.attname not in given and not f.primary_key]
    fresh = [f for f in rest if f.unique and f.has_default()]
    same = {
        f.attname: f.get_db_prep_save(f.get_default(), connection) for f in rest if f not in fresh
    }
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)",
            [table, len(rows)],
        )
        ids = [pk for (pk,) in cursor.fetchall()]
        columns = _quoted(["id", *given, *(field.attname for field in fresh), *same])
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for pk, row in zip(ids, rows, strict=True):
                copy.write_row(
                    [pk, *row.values(), *(f.get_default() for f in fresh), *same.values()]
                )
    return ids


def update(model: type[Model], rows: Sequence[Row]) -> None:
    """Update rows by `id`, in the caller's transaction. All the rows name the same columns."""
    if not rows:
        return
    table, columns = model._meta.db_table, _quoted(list(rows[0]))
    changed = [name for name in rows[0] if name != "id"]
    settings = ", ".join(f'"{name}" = newer."{name}"' for name in changed)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE newer AS SELECT {columns} FROM {table} LIMIT 0")
        with cursor.copy(f"COPY newer ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(list(row.values()))
        cursor.execute("ANALYZE newer")
        cursor.execute(f"UPDATE {table} SET {settings} FROM newer WHERE {table}.id = newer.id")
        cursor.execute("DROP TABLE newer")


def _quoted(columns: list[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, columns))
