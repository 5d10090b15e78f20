"""Connection budgets and time-outs, on real connections."""

import json
import os
import secrets
import signal
import subprocess
import sys
from urllib.parse import quote, urlsplit

import pytest
from django.db import Error, connection, transaction

from billing.locks import locked_customer
from billing.models import Customer
from config.db import budgets, connection_limits
from config.db.schema import ROOT
from config.env.environment import Environment
from config.offline import PLACEHOLDERS
from subscriptions.lifecycle import renewals
from subscriptions.models import Subscription
from tests.racing import in_thread
from tests.system.servers import browser, sessions, sql, web
from tests.system.workers import worker
from tests.waiting import eventually, family

WAITING = "wait_event_type = 'Lock'"
SHORT_LEASE = {"NEXTBAG_LEASE_SECONDS": "2", "NEXTBAG_GENERAL_WORKERS": "1"}

# Connects as the settings say, without the seconds that loading Django's apps takes.
SHOW = """
import json, psycopg, sys
from config.settings import DATABASES
database = psycopg.connect(sys.argv[1], options=DATABASES["default"]["OPTIONS"]["options"])
names = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "work_mem"]
print(json.dumps([database.execute(f"SHOW {name}").fetchone()[0] for name in names]))
"""


def renewed(shop, subscription):
    return shop.invoices(subscription).filter(state="paid").count() == 2


@pytest.mark.parametrize(
    ("role", "own", "expected"),
    [
        ("web", "", ["15s", "5s", "15s", "7MB"]),
        ("supervisor", "", ["30s", "10s", "15s", "7MB"]),
        ("command", "", ["0", "1min", "5min", "7MB"]),
        ("web", " -c lock_timeout=3s", ["15s", "3s", "15s", "7MB"]),
    ],
)
def test_each_role_has_its_time_outs_and_the_addresss_own_options_survive(
    database_url, bare_env, role, own, expected
):
    address = f"{PLACEHOLDERS['DATABASE_URL']}&options={quote(f'-c work_mem=7MB{own}')}"
    variables = bare_env | PLACEHOLDERS | {"DATABASE_URL": address, "NEXTBAG_ROLE": role}

    shown = subprocess.check_output(
        [sys.executable, "-c", SHOW, database_url], env=variables, cwd=ROOT
    )

    assert json.loads(shown) == expected


def test_a_renewal_that_meets_a_lock_or_statement_time_out_is_tried_again(
    shop, process_env, tmp_path
):
    subscription = shop.subscription(due=True)
    limits = {"NEXTBAG_WORKER_LOCK_TIMEOUT": "1", "NEXTBAG_WORKER_STATEMENT_TIMEOUT": "2"}
    # The first entry in the ledger hangs, so this time-out comes after the card is charged.
    sql(
        "CREATE SEQUENCE hangs; CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS $$ "
        "BEGIN IF nextval('hangs') = 1 THEN PERFORM pg_sleep(100); END IF; RETURN NULL; END $$; "
        "CREATE TRIGGER hang BEFORE INSERT ON billing_ledgerentry EXECUTE FUNCTION hang()"
    )
    try:
        with worker(process_env | SHORT_LEASE | limits, tmp_path) as child:
            with locked_customer(pk=Customer.objects.get().pk):
                eventually(lambda: "due to lock timeout" in child.log.read_text())
            eventually(lambda: renewed(shop, subscription))
    finally:
        sql("DROP FUNCTION hang CASCADE; DROP SEQUENCE hangs")

    assert "due to statement timeout" in child.log.read_text()
    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_a_frozen_worker_loses_the_customers_lock_and_its_renewal_is_tried_again(
    shop, process_env, tmp_path
):
    subscription = shop.subscription(due=True)
    limits = {"NEXTBAG_WORKER_IDLE_IN_TRANSACTION_TIMEOUT": "2"}
    with worker(process_env | SHORT_LEASE | limits, tmp_path) as child:
        with transaction.atomic():
            sql("LOCK subscriptions_cycle IN SHARE MODE")  # stops it with the customer locked
            eventually(lambda: sessions("renewals", WAITING))
            frozen = family(child.process.pid)
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)

        with locked_customer(pk=Customer.objects.get().pk):
            assert shop.invoices(subscription).count() == 1

        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
        held = Subscription.objects.exclude(hold="")
        eventually(lambda: renewed(shop, subscription) or held.exists())

    assert not held.exists()
    assert shop.charged(subscription) == [2300, 2300]


def test_a_session_ended_for_idling_is_not_held_against_the_subscription(shop):
    """Unlike the other time-outs, this one can arrive as an InternalError."""
    subscription = shop.subscription(due=True)

    def stall(execute, statement, *arguments):
        if statement.startswith('INSERT INTO "subscriptions_cycle"'):
            session = connection.connection
            session.execute("SET idle_in_transaction_session_timeout = '10ms'")
            mine = f"pid = {session.info.backend_pid}"
            eventually(lambda: not in_thread(lambda: sessions("command", mine)).result())
        return execute(statement, *arguments)

    with connection.execute_wrapper(stall), pytest.raises(Error):
        renewals.renew(subscription.pk)
    connection.close()

    shop.run_until_idle()
    assert shop.charged(subscription) == [2300, 2300]


def test_workers_that_have_used_up_their_pool_leave_the_portal_answering(
    shop, client, process_env, tmp_path
):
    subscriptions = [shop.subscription(due=n == 5) for n in range(6)]
    cookies = {"sessionid": shop.sign_in(client, subscriptions[0]).cookies["sessionid"].value}
    limits = {"NEXTBAG_RENEWALS_POOL": "3", "NEXTBAG_WORKER_LOCK_TIMEOUT": "0"}
    with worker(process_env | limits, tmp_path), web(process_env, tmp_path) as (_, url):
        with transaction.atomic():
            sql("LOCK subscriptions_cycle IN SHARE MODE")
            eventually(lambda: sessions("renewals", WAITING) == 3)

            page = browser().get(f"{url}/account/", cookies=cookies)

            assert (page.status_code, "Sign out" in page.text) == (200, True)
            assert sessions("renewals", WAITING) == 3
            assert sessions("renewals") <= 3 + budgets.CLUSTER_OVERHEAD
        eventually(lambda: all(renewed(shop, each) for each in subscriptions))


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_budgets_beyond_the_servers_limit_stop_the_start(process_env, command):
    hosts = {"NEXTBAG_WEB_HOSTS": "300", "NEXTBAG_WORKER_HOSTS": "2"}
    bind = ["--bind=127.0.0.1:0"] if command == "serve" else []

    result = subprocess.run(
        [sys.executable, ROOT / "manage.py", command, "--skip-checks", *bind],
        env=process_env | hosts,
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert result.returncode == 1
    assert "add up to 5478, but the server (max_connections" in result.stderr
    assert "general: 30 = (pool 4 × processes 3 + 3 for django-q2) × hosts 2" in result.stderr
    assert "NEXTBAG_WEB_POOL" in result.stderr


@pytest.mark.parametrize("kind", ["role", "database"])
def test_a_roles_or_a_databases_own_limit_counts_too(transactional_db, database_url, kind):
    role, own = f"limited_{secrets.token_hex(4)}", dict(connection.settings_dict)
    name = role if kind == "role" else urlsplit(database_url).path.strip("/")
    sql(f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    try:
        connection.settings_dict |= {"USER": role, "PASSWORD": role}
        sql(f"ALTER {kind} {name} CONNECTION LIMIT 61")
        connection_limits.refuse_unless_budgets_fit()

        sql(f"ALTER {kind} {name} CONNECTION LIMIT 60")
        with pytest.raises(SystemExit, match=f"61, but the CONNECTION LIMIT of {kind} .* 60"):
            connection_limits.refuse_unless_budgets_fit()
    finally:
        connection.settings_dict |= own
        sql(f"ALTER {kind} {name} CONNECTION LIMIT -1; DROP ROLE {role}")


def test_a_database_that_is_away_does_not_stop_the_start(db, monkeypatch, tmp_path, caplog):
    monkeypatch.setitem(connection.settings_dict, "HOST", str(tmp_path))  # no socket is there

    connection_limits.refuse_unless_budgets_fit()

    assert "budgets_not_checked" in caplog.text


def test_a_budget_that_is_no_number_is_named(monkeypatch, settings):
    for name, value in (PLACEHOLDERS | {"NEXTBAG_WEB_POOL": "0"}).items():
        monkeypatch.setenv(name, value)
    env = Environment()

    budgets.read(env, web_processes=2, clusters=settings.CLUSTER_WORKERS)

    assert env.problems == ["NEXTBAG_WEB_POOL must be a whole number from 1 to 1000"]
