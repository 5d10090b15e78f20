"""Reports long waits for a database connection, which only the waiting process can see."""

import os
import socket
import threading
import time
from collections.abc import Mapping
from functools import cache
from typing import Any

import psycopg
import structlog
from django.db import connection

SAMPLE_SECONDS = 5
WORTH_REPORTING_SECONDS = 0.25

REPORT = """
INSERT INTO ops_poolwait AS wait (role, host, at, seconds) VALUES (%s, %s, now(), %s)
ON CONFLICT (role, host) DO UPDATE SET at = excluded.at, seconds = excluded.seconds
"""

log = structlog.get_logger(__name__)


def watch() -> None:
    """Start watching this process's pool, unless that is being done. Commands aren't watched."""
    _start(os.getpid())


@cache
def _start(pid: int) -> None:
    role = connection.settings_dict["OPTIONS"]["application_name"].removeprefix("nextbag-")
    if role != "command":
        threading.Thread(target=_keep_sampling, args=[role], name="pool", daemon=True).start()


def _keep_sampling(role: str) -> None:
    database: Any = connection
    stats = database.pool.get_stats()
    while True:
        time.sleep(SAMPLE_SECONDS)
        before, stats = stats, database.pool.get_stats()
        report(role, mean_wait(before, stats))


def mean_wait(before: Mapping[str, int], after: Mapping[str, int]) -> float:
    """The mean wait for a connection, in seconds, between two readings of a pool's statistics."""
    requests, waited = (
        after.get(key, 0) - before.get(key, 0) for key in ("requests_num", "requests_wait_ms")
    )
    # A wait is counted only when it ends, and in a pool that has run dry none does.
    if before["requests_waiting"] and after["requests_waiting"] and not waited:
        return SAMPLE_SECONDS
    return waited / 1000 / max(requests, 1)


def report(role: str, seconds: float) -> None:
    if seconds < WORTH_REPORTING_SECONDS:
        return
    log.warning("pool_wait", role=role, seconds=round(seconds, 2))
    # On a connection of its own, for a moment: the pool has none to give.
    params = connection.get_connection_params()
    params["application_name"] = "nextbag-pool-report"
    try:
        with psycopg.connect(**params) as own:
            own.execute(REPORT, [role, socket.gethostname(), seconds])
    except psycopg.Error as error:
        log.warning("pool_wait_not_reported", error=str(error))
