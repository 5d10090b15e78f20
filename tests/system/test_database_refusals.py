"""A database that can't be used gets its own reason, with no traceback and no long wait."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
import pytest

from config.db.schema import ROOT
from config.demo.postgres import Postgres
from config.offline import PLACEHOLDERS
from config.worker.processes import Child, free_port
from tests.scratch import scratch_folder
from tests.system.programs import listening, program
from tests.system.servers import browser, web
from tests.waiting import eventually

ACCESS_RULES = """
hostssl all only_tls 127.0.0.1/32 trust
host all ghost,full_up,guest 127.0.0.1/32 trust
host all nextbag 127.0.0.1/32 scram-sha-256
"""
POOLER = """
[databases]
* = host={to.hostname} port={to.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder}/users
pool_mode = {mode}
ignore_startup_parameters = {ignored}
"""


@pytest.fixture(scope="module")
def server():
    """An empty PostgreSQL of our own, whose access rules we may write."""
    with scratch_folder() as folder:
        postgres = Postgres(folder / "postgres")
        postgres.start(log=folder / "log").stop()
        (folder / "postgres/data/pg_hba.conf").write_text(ACCESS_RULES)
        process = postgres.start(log=folder / "log")
        try:
            with psycopg.connect(postgres.url) as owner:
                owner.execute("CREATE USER full_up CONNECTION LIMIT 0; CREATE USER guest")
            yield urlsplit(postgres.url)
        finally:
            process.stop()


@pytest.fixture
def refused(bare_env):
    """Runs a command that must fail, and returns all that it said."""

    def run(url, *command):
        result = subprocess.run(
            [sys.executable, ROOT / "manage.py", *command],
            env=bare_env | PLACEHOLDERS | {"DATABASE_URL": url},
            capture_output=True,
            text=True,
            timeout=90,
        )
        said = " ".join((result.stdout + result.stderr).split())
        assert result.returncode == 1 and "Traceback" not in said, said
        return said

    return run


@contextmanager
def pooler(to, *, mode, ignored):
    with scratch_folder() as folder:
        port = free_port()
        (folder / "users").write_text(f'"{to.username}" "{to.password}"\n')
        (folder / "ini").write_text(
            POOLER.format(to=to, port=port, folder=folder, mode=mode, ignored=ignored)
        )
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        with listening(
            [program("pgbouncer"), folder / "ini"], port=port, log=folder / "log", **user
        ):
            yield to.geturl().replace(f":{to.port}/", f":{port}/")


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("nextbag:hunter2@{at}/postgres", "refused the user name or the password"),
        ("nextbag@{at}/postgres", "refused the user name or the password"),
        ("ghost@{at}/postgres", "no such user"),
        ("guest@{at}/mistyped", "no database of that name"),
        ("guest@{at}/", "lacks the database's name"),
        ("stranger@{at}/postgres", "access rules do not let"),
        ("only_tls@{at}/postgres?sslmode=disable", "only encrypted connections"),
        ("guest@{at}/postgres?sslmode=require", "asks for TLS"),
        ("guest@{at}/postgres?pgbouncer=true", "an option that PostgreSQL does not accept"),
        ("full_up@{at}/postgres", "too many connections already"),
        ("guest@127.0.0.1:{unused}/postgres", "Nothing is listening"),
        # A label this long is refused on this machine, with no name server asked.
        (f"guest@{'x' * 64}.invalid/postgres", "host name is not known"),
    ],
)
def test_each_refusal_has_its_own_reason(server, refused, address, reason):
    address = address.format(at=f"127.0.0.1:{server.port}", unused=free_port())

    said = refused(f"postgres://{address}", "status")

    assert reason in said
    assert "hunter2" not in said


def test_a_database_that_never_answers_is_given_up_on(refused):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgres://guest@127.0.0.1:{silent.getsockname()[1]}/postgres"

        assert "did not answer in time" in refused(url, "migrate")


@pytest.mark.parametrize(
    "command", ["migrate", "createsuperuser", "verify", "serve", "worker", "deploy_check"]
)
def test_every_kind_of_command_gives_the_reason(server, refused, command):
    url = f"postgres://nextbag:hunter2@127.0.0.1:{server.port}/postgres"

    assert "refused the user name or the password" in refused(url, command)


@pytest.mark.parametrize("ignored", ["", "options"])
@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_a_pooled_address_is_told_to_use_the_direct_one(server, refused, mode, ignored):
    with pooler(server, mode=mode, ignored=ignored) as url:
        assert "Use the database's direct address" in refused(url, "migrate")


def test_a_user_who_may_not_make_tables_is_told_so(server, refused):
    url = f"postgres://guest@127.0.0.1:{server.port}/postgres"

    assert "Make the user the database's owner" in refused(url, "migrate", "--skip-checks")


def test_an_empty_database_is_told_what_to_run(server, refused):
    assert "Run `nextbag setup`" in refused(server.geturl(), "status")


def test_both_servers_wait_out_an_outage_and_say_why(process_env, database_url, tmp_path):
    name = urlsplit(database_url).path.strip("/")
    ready, role = tmp_path / "ready", f"{name}_waiting"
    url = urlsplit(database_url)
    url = url._replace(netloc=f"{role}:{role}@{url.netloc.rpartition('@')[2]}").geturl()
    variables = process_env | {"DATABASE_URL": url, "NEXTBAG_GENERAL_WORKERS": "1"}
    command = [sys.executable, ROOT / "manage.py", "worker", f"--ready-file={ready}"]
    with psycopg.connect(database_url, autocommit=True) as owner:
        owner.execute(
            f"CREATE USER {role} PASSWORD '{role}' CONNECTION LIMIT 0 "
            "IN ROLE pg_read_all_data, pg_write_all_data"
        )
        worker = Child(command, log=tmp_path / "worker.log", env=variables)
        try:
            with web(variables, tmp_path) as (serve, site):
                eventually(lambda: "cluster_started" in worker.log.read_text())
                for process in (serve, worker):
                    first = json.loads(process.log.read_text().splitlines()[0])
                    assert "too many connections already" in first["error"]

                owner.execute(f"ALTER ROLE {role} CONNECTION LIMIT -1")

                eventually(lambda: browser().get(f"{site}/healthz").ok)
                eventually(ready.exists)
        finally:
            worker.stop()
            owner.execute(f"DROP ROLE {role}")
