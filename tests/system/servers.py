"""A real `nextbag serve` on a test's database, and a look at the database's sessions."""

import sys
from contextlib import contextmanager

import requests
from django.db import connection

from config.db.schema import ROOT
from config.worker.processes import Child, free_port
from tests.waiting import started


@contextmanager
def web(process_env, tmp_path):
    """Yields the process and its address."""
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, ROOT / "manage.py", "serve", f"--bind={address}", "--skip-checks"]
    variables = process_env | {"NEXTBAG_WEB_PROCESSES": "1"}
    child = Child(command, log=tmp_path / "web.log", env=variables)
    try:
        started(child, lambda: "Booting worker" in child.log.read_text())
        yield child, f"http://{address}"
    finally:
        child.stop(patience=0)


def browser():
    session = requests.Session()
    session.trust_env = False  # no proxy
    return session


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


def sessions(role, where="true"):
    sql("SELECT pg_stat_clear_snapshot()")
    return sql(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        f"AND application_name = 'nextbag-{role}' AND {where}"
    )[0][0]
