"""A migrated PostgreSQL database for one pytest process, and a quick way to empty it."""

import fcntl
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection

from config.db import schema
from config.demo import binaries, postgres
from config.offline import PLACEHOLDERS
from tests.scratch import scratch_folder

NAME = "nextbag_test"
CACHE = Path(tempfile.gettempdir()) / f"nextbag-test-cache-{os.geteuid()}"
CACHED_SCHEMAS = 3
THROWAWAY = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}

USED_TABLES = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND pg_relation_size(oid) > 0
  AND relname NOT IN ('django_migrations', 'django_content_type', 'auth_permission')
"""
# Replica mode switches off foreign keys and the triggers that keep the ledger append-only.
EMPTY_TABLES = f"""
DO $$
DECLARE name text;
BEGIN
    SET LOCAL session_replication_role = replica;
    SET LOCAL lock_timeout = '20s';
    FOR name IN {USED_TABLES} LOOP
        EXECUTE format('DELETE FROM %s', name);
    END LOOP;
END $$
"""


@contextmanager
def migrated() -> Iterator[str]:
    """Yield the address of a database that nobody else uses, and remove it afterwards."""
    if server_url := os.environ.get("DATABASE_URL"):
        name = f"{NAME}_{secrets.token_hex(6)}"
        url = postgres.create_database(server_url, name)
        try:
            _migrate(url)
            yield url
        finally:
            postgres.drop_database(server_url, name)
        return
    with scratch_folder() as folder:
        _copy_migrated_server(folder / "postgres")
        with _running(folder) as server_url:
            yield postgres.database_url(server_url, NAME)


def empty() -> None:
    with connection.cursor() as cursor:
        cursor.execute(EMPTY_TABLES)


def snapshot() -> str:
    """Return SQL that puts the database's present rows into an emptied one."""
    statements = ["SET LOCAL session_replication_role = replica"]
    with connection.cursor() as cursor:
        cursor.execute(USED_TABLES)
        for (table,) in cursor.fetchall():
            cursor.execute(f"SELECT quote_literal(json_agg(t)::text) FROM {table} t")
            if rows := cursor.fetchone()[0]:
                source = f"json_populate_recordset(NULL::{table}, {rows})"
                statements.append(f"INSERT INTO {table} SELECT * FROM {source}")
    return ";".join(statements)


@contextmanager
def _running(folder: Path) -> Iterator[str]:
    server = postgres.Postgres(folder / "postgres")
    process = server.start(log=folder / "postgres.log", options=THROWAWAY)
    try:
        yield server.url
    finally:
        process.stop()


def _copy_migrated_server(target: Path) -> None:
    CACHE.mkdir(mode=0o700, exist_ok=True)
    assert CACHE.stat().st_uid == os.geteuid(), f"{CACHE} belongs to another user"
    programs = str(binaries.find()).replace("/", "_")[-40:]
    cached = CACHE / f"schema-{schema.fingerprint()}{programs}"
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not cached.exists():
            _build(cached)
        os.utime(cached)
        shutil.copytree(cached, target)
        for stale in sorted(CACHE.glob("schema-*"), key=os.path.getmtime)[:-CACHED_SCHEMAS]:
            shutil.rmtree(stale)


def _build(cached: Path) -> None:
    with scratch_folder() as folder:
        with _running(folder) as server_url:
            _migrate(postgres.create_database(server_url, NAME))
        (folder / "postgres").rename(cached)


def _migrate(url: str) -> None:
    variables = PLACEHOLDERS | {"DATABASE_URL": url, "DJANGO_SETTINGS_MODULE": "config.settings"}
    command = [sys.executable, "-m", "config.demo.quick_migrate"]
    subprocess.run(command, env=os.environ | variables, cwd=schema.ROOT, check=True)
