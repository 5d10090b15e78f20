"""Gives each forked process database connections of its own.

django-q2 forks its workers, and knows nothing of psycopg's pool. A child that used the pool which
it inherited would share sockets with its parent, and one would read the other's results.
"""

from typing import Any

from django.conf import settings
from django.db import connection

from config.db.budgets import CLUSTER_OVERHEAD

# Collecting an inherited pool or connection could close sockets that the parent still uses.
_inherited: list[object] = []


def forget_inherited() -> None:
    """Drop the parent's pools and connection without closing them. Runs after every fork."""
    database: Any = connection  # Django has no public way to drop a pool without closing it
    _inherited.extend([database.connection, *database._connection_pools.values()])
    database.connection = None
    database._connection_pools.clear()


def go_without_pool() -> None:
    """Keep one plain connection: a pool has threads, which a process that forks is best without."""
    connection.settings_dict["OPTIONS"].pop("pool", None)
    connection.settings_dict["CONN_MAX_AGE"] = None


def take_role(role: str) -> None:
    """Name and size the pools of a cluster's sentinel, just forked, and of all that it forks."""
    from django_q.signals import post_spawn  # this module is imported before the apps are loaded

    def give_full_pool(**signal: object) -> None:
        _size_pool(settings.CONNECTION_BUDGETS[role].pool)

    connection.settings_dict["CONN_MAX_AGE"] = 0
    connection.settings_dict["OPTIONS"]["application_name"] = f"nextbag-{role}"
    _size_pool(CLUSTER_OVERHEAD)
    post_spawn.connect(give_full_pool, weak=False)  # sent in each worker


def _size_pool(size: int) -> None:
    connection.settings_dict["OPTIONS"]["pool"] = settings.POOL_OPTIONS | {"max_size": size}
