"""Reads the database in plain SQL, where the simulation asks too often for the ORM."""

from functools import cache

import psycopg
from django.apps import apps
from django.db import connection
from psycopg.rows import namedtuple_row


def rows(query, *values):
    connection.ensure_connection()
    with psycopg.Cursor(connection.connection, row_factory=namedtuple_row) as cursor:
        return cursor.execute(query, values, prepare=True).fetchall()


class Table:
    """Follows the rows that can still change, so that a look costs no more as history grows.

    The query gives each row an `id` and a `subscription`.
    """

    def __init__(self, query, *, is_done):
        self._query, self._is_done = query, is_done
        self._known, self._open, self._newest = {}, set(), 0

    def changes(self, subscription):
        """Each row that differs from when it was last seen, with how it was then, if at all."""
        where, values = "subscription = %s", [subscription]
        if subscription is None:
            where, values = "id > %s OR id = ANY(%s)", [self._newest, sorted(self._open)]
        query = f"SELECT * FROM ({self._query}) AS found WHERE {where} ORDER BY id"
        for row in rows(query, *values):
            if subscription is None:
                self._newest = max(self._newest, row.id)
            if (was := self._known.get(row.id)) != row:
                self._known[row.id] = row
                (self._open.discard if self._is_done(row) else self._open.add)(row.id)
                yield was, row


def with_rows(base, condition):
    """The models that inherit from `base` and have a row for which this SQL holds."""
    models = _models(base)
    asked = (
        f"EXISTS (SELECT FROM {model._meta.db_table} WHERE {condition}) AS has_{n}"
        for n, model in enumerate(models)
    )
    [answers] = rows(f"SELECT {', '.join(asked)}")
    return [model for model, has in zip(models, answers, strict=True) if has]


@cache
def _models(base):
    return [model for model in apps.get_models() if issubclass(model, base)]
