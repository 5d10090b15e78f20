"""A real `nextbag worker`, killed or watched in the middle of a charge."""

import json

import pytest
from django.db import connection

from billing.locks import locked_customer
from billing.models import Customer
from billing.ops.models import SentMail
from tests.racing import in_thread
from tests.shop import GOOD, NO_FUNDS
from tests.system.workers import sigkill, worker
from tests.waiting import eventually


def worker_sessions():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_clear_snapshot()")
        cursor.execute(
            "SELECT state, wait_event_type, xact_start FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'nextbag-renewals'"
        )
        return cursor.fetchall()


@pytest.mark.parametrize("after_effect", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("step", ["create", "confirm", "cancel"])
def test_sigkill_at_any_call_of_a_charge_loses_and_doubles_nothing(
    shop, process_env, tmp_path, step, after_effect
):
    subscription = shop.subscription(due=True, card=NO_FUNDS if step == "cancel" else GOOD)
    gate = shop.sandbox.hold(on=step, after_effect=after_effect, in_transit=not after_effect)
    with worker(process_env, tmp_path) as child:
        gate.wait_for_arrival(60)
        sigkill(child)
    assert not shop.attempts(subscription).get().resolved

    # The keys lapse, the card is good again, and only then does the dead worker's request land.
    shop.set_card(subscription, GOOD)
    shop.jump(days=3)
    shop.run_until_idle()
    gate.release()
    shop.live(1)

    assert shop.charged(subscription) == [2300, 2300]
    assert shop.shipments(subscription).count() == 2
    assert SentMail.objects.filter(key__startswith="receipt:").count() == 2
    shop.assert_sound()


@pytest.mark.parametrize("before", ["claim", "create", "confirm"])
def test_sigkill_inside_any_transaction_of_a_charge_loses_and_doubles_nothing(
    shop, process_env, tmp_path, before
):
    """Holding the customer's lock stops the worker in the transaction that follows a step."""
    subscription = shop.subscription(due=True)
    shop.configure(renewals_percent=0 if before == "claim" else 100)
    gate = shop.sandbox.hold(on=before if before != "claim" else "cancel", after_effect=True)
    with worker(process_env, tmp_path) as child:
        if before != "claim":
            gate.wait_for_arrival(60)
        with locked_customer(pk=Customer.objects.get().pk):
            in_thread(lambda: shop.configure(renewals_percent=100)).result()
            gate.release()
            eventually(lambda: any(s[1] == "Lock" for s in worker_sessions()), seconds=60)
            sigkill(child)
    assert shop.shipments(subscription).count() == 1

    shop.run_until_idle()

    assert shop.charged(subscription) == [2300, 2300]
    assert shop.shipments(subscription).count() == 2
    shop.assert_sound()


def test_slow_calls_hold_no_transaction_and_no_connection_and_are_logged_with_ids(
    shop, process_env, tmp_path
):
    count = 20
    subscriptions = [shop.subscription(due=n == count - 1) for n in range(count)]
    gate = shop.sandbox.hold(on="confirm", times=count)
    with worker(process_env, tmp_path) as child:
        for _ in range(count):
            gate.wait_for_arrival(60)

        # All 20 calls are in flight at once. The claiming loop's own brief transactions come
        # and go, so look for a moment with none: one held across a call would never allow it.
        eventually(lambda: not any(s[2] for s in worker_sessions()), seconds=10)
        assert 0 < len(worker_sessions()) <= 10

        gate.release()
        eventually(lambda: child.log.read_text().count("attempt_settled") == count, seconds=60)

    lines = [json.loads(line) for line in child.log.read_text().splitlines()]
    attempt = shop.attempts(subscriptions[0]).get()
    ours = [line for line in lines if line.get("attempt") == attempt.public_id]
    assert [line["event"] for line in ours] == ["provider_call", "provider_call", "attempt_settled"]
    assert {(line["subscription"], line["invoice"]) for line in ours} == {
        (subscriptions[0].public_id, attempt.invoice.public_id)
    }
