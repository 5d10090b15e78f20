"""Running SQL that is prepared once on each connection, for statements that every renewal makes."""

from typing import Any

import psycopg
from django.db import connections
from django.db.models import DateTimeField, Func, Value

# Django's is in Python. This one gives the same, since Django keeps a session in UTC.
INSTANT = psycopg.adapters.types["timestamptz"].oid
QUICK_LOADER: Any = psycopg.adapters.get_loader(INSTANT, psycopg.pq.Format.TEXT)
# Returned by a statement outside a transaction, this spares it the wait for the disk. A crash can
# then undo it, but never without undoing all that came after.
UNFLUSHED = "set_config('synchronous_commit', 'off', true)"


class FromNow(Func):
    """An instant on the database's clock, which all hosts share."""

    template = "(STATEMENT_TIMESTAMP() + make_interval(secs => %(expressions)s))"

    def __init__(self, seconds: float) -> None:
        super().__init__(Value(float(seconds)), output_field=DateTimeField())


def run(sql: str, *values: Any) -> list[Any]:
    """Run a statement in which `$1` stands for the first value, and return its rows, if any."""
    database: Any = connections["default"]
    database.close_if_health_check_failed()
    database.ensure_connection()
    # A cursor that is given the same statement again keeps its readers for the columns.
    cursors = vars(database.connection).setdefault("cursors_by_statement", {})
    if (cursor := cursors.get(sql)) is None:
        with database.wrap_database_errors:
            cursor = cursors[sql] = psycopg.RawCursor(database.connection)
        cursor.adapters.register_loader(INSTANT, QUICK_LOADER)
    database._prepare_cursor(cursor).execute(sql, values)
    if database.queries_logged:  # a prepared cursor does not tell Django what it ran
        database.queries_log[-1]["sql"] = sql
    return list(cursor.fetchall()) if cursor.pgresult.nfields else []
