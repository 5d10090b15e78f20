"""Give each forked process database connections of its own."""

from typing import Any

from django.conf import settings
from django.db import connection

# Collecting an inherited pool or connection could close sockets that the parent still uses.
_inherited: list[object] = []


def forget_inherited() -> None:
    """Run after a fork: a shared socket would hand one process another's query results."""
    database: Any = connection  # Django has no public way to drop a pool without closing it
    _inherited.extend([database.connection, *database._connection_pools.values()])
    database.connection = None
    database._connection_pools.clear()


def take_role(role: str) -> None:
    """Name and size the connections of a process that has opened none yet."""
    options = connection.settings_dict["OPTIONS"]
    options["application_name"] = f"nextbag-{role}"
    options["pool"]["max_size"] = settings.POOL_SIZES[role]
