"""The SQL that a migration's operations would run, worked out with no database."""

from typing import Any

import sqlparse
from django.db import connection
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.postgresql.schema import DatabaseSchemaEditor
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState
from pgtrigger.migrations import TriggerOperationMixin

from config.db.schema import OLDEST_VERSION


class _Editor(DatabaseSchemaEditor):
    """Makes up the names that Django would ask the database for."""

    def execute(self, sql: Any, params: Any = ()) -> None:
        BaseDatabaseSchemaEditor.execute(self, sql, params)

    def _constraint_names(self, *args: Any, **kwargs: Any) -> list[str]:
        return ["a_constraint"]

    def _get_sequence_name(self, table: str, column: str) -> str:
        return "a_sequence"

    def _is_collation_deterministic(self, collation_name: str) -> bool:
        return True


def statements(
    operation: Operation, app_label: str, before: ProjectState, after: ProjectState
) -> list[str]:
    parts = getattr(operation, "database_operations", None)
    if parts is not None:  # SeparateDatabaseAndState, whose parts may be of the kinds below
        found = []
        for part in parts:
            after = before.clone()
            part.state_forwards(app_label, after)
            found += statements(part, app_label, before, after)
            before = after
        return found
    # RunPython has no SQL to show, and pgtrigger opens a transaction to write its own.
    if not operation.reduces_to_sql or isinstance(operation, TriggerOperationMixin):
        return []
    offline: Any = connection.copy()
    offline.pg_version = OLDEST_VERSION * 10_000
    with _Editor(offline, collect_sql=True, atomic=False) as editor:
        operation.database_forwards(app_label, editor, before, after)
    script = sqlparse.format("\n".join(editor.collected_sql), strip_comments=True)
    return [" ".join(sql.split()) for sql in sqlparse.split(script)]
