"""A pool's check of a connection: quick while all is well, and one step after a restart."""

import selectors
import time
from typing import Any

import psycopg
from django.db import connection

TRUSTED_SECONDS = 2


class PooledConnection(psycopg.Connection[Any]):
    _checked_at = 0.0

    def execute(self, query: Any, *args: Any, **kwargs: Any) -> Any:
        if query != "":
            return super().execute(query, *args, **kwargs)
        # The pool's check. A renewal takes a connection ten times, so most go unasked.
        if time.monotonic() < self._checked_at + TRUSTED_SECONDS and not self._has_news():
            return None
        try:
            super().execute(query)
        except psycopg.OperationalError:
            # The others are dead too, and the pool would wait twice as long after each.
            connection.pool.drain()  # type: ignore[attr-defined]
            raise
        self._checked_at = time.monotonic()
        return None

    def _has_news(self) -> bool:
        """Whether the server has spoken, which it does to an idle connection only to close it."""
        with selectors.PollSelector() as selector:
            selector.register(self.fileno(), selectors.EVENT_READ)
            return bool(selector.select(0))
