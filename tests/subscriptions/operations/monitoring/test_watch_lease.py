"""The look at the alert rules is counted like any other work, and never waits long."""

import pytest
from django.db import connection

from billing.ops.jobs import leases
from billing.ops.models import AlertWatch
from subscriptions.operations.monitoring import watch
from tests.billing.ops.jobs.test_work_that_kills_its_worker import (
    Killed,
    let_real_time_pass,
    workers_killed_by,
)


def killed_while_reading(watch_id):
    def die(execute, sql, *rest):
        if "pg_stat_activity" in sql:
            raise Killed
        return execute(sql, *rest)

    with connection.execute_wrapper(die):
        watch.look(watch_id)
    pytest.fail("The look was not killed.")


def test_a_look_that_keeps_killing_its_worker_is_shown_to_staff(shop):
    workers_killed_by(watch.LOOK, killed_while_reading)

    assert leases.slowed(AlertWatch).exists()


def test_the_rules_are_looked_at_again_soon_however_often_that_has_killed_a_worker(shop):
    workers_killed_by(watch.LOOK, killed_while_reading)
    with pytest.raises(Killed):
        killed_while_reading(*leases.claim(watch.LOOK.rows(), 1))

    let_real_time_pass(61)
    watch.look(*leases.claim(watch.LOOK.rows(), 1))

    assert watch.is_kept()
    assert not leases.slowed(AlertWatch).exists()


def test_looks_that_finish_are_ten_seconds_apart_and_count_against_nobody(shop):
    for _ in range(leases.MOST_CLAIMS + 2):
        watch.look(*leases.claim(watch.LOOK.rows(), 1))
        assert not leases.claim(watch.LOOK.rows(), 1)
        let_real_time_pass(watch.EVERY_SECONDS)

    assert AlertWatch.objects.get().claims == 1
