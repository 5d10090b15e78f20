"""Lets a pool recover from a database restart in one step."""

from typing import Any

import psycopg
from django.db import connection


class PooledConnection(psycopg.Connection[Any]):
    """The pool checks one connection at a time, and waits twice as long after each dead one. When
    one is dead the others are too, so they all go at once."""

    def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().execute(query, *args, **kwargs)
        except psycopg.OperationalError:
            if query == "":  # the pool's check
                connection.pool.drain()  # type: ignore[attr-defined]
            raise
