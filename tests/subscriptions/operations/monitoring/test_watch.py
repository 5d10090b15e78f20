"""From the shop's own rows to an open alert, and back."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.models import F
from django.utils import timezone
from psycopg_pool import ConnectionPool

from billing.errors import ProviderUnavailableError
from billing.models import Breaker, CallCount, ForgottenPayment, Restore, SweepCursor
from billing.ops import clock
from billing.ops.db import pool_waits
from billing.ops.jobs import heartbeats
from billing.ops.messages import outbox
from billing.ops.models import Alert, AlertMessage, AlertWatch, AuditEntry, Heartbeat
from billing.safeguards import sweep, switches
from config.jobs import ALERTS
from subscriptions.operations.monitoring import readings, watch
from subscriptions.operations.monitoring.status import status
from subscriptions.sales import signups
from tests.factories import OrderFactory, UserFactory
from tests.racing import at_once, in_thread
from tests.shop import NO_FUNDS, STAFF
from tests.subscriptions.operations.monitoring.figures import QUIET, calls, quiet_but, run
from tests.waiting import eventually


def test_an_alert_that_comes_and_goes_opens_once_and_resolves_once(watch_for):
    trouble = quiet_but(late_mail=50)
    assert watch_for(50, trouble) == watch_for(10, QUIET) == watch_for(60, trouble) == set()
    for _ in range(3):
        assert watch_for(10, trouble) == watch_for(100, QUIET) == {"stuck_mail"}
    assert watch_for(30, QUIET) == set()
    assert Alert.objects.get().resolved_at


def test_workers_that_look_together_open_one_alert(transactional_db):
    UserFactory(email="owner@example.com", is_superuser=True)
    trouble = quiet_but(provider=calls(10, 10))

    at_once(*[lambda: watch.judge(trouble, at=timezone.now())] * 4)

    assert Alert.objects.get().name == "retry_volume"
    assert AlertMessage.objects.filter(about=Alert.objects.get().public_id).count() == 1


def test_a_small_shops_decline_a_pause_and_a_moving_clock_page_nobody(shop, watch_for):
    declined = shop.subscription(card=NO_FUNDS)
    shop.crowd(4)
    shop.jump_to(declined.renews_on)
    for _ in range(3):
        assert watch_for(30) == set()
        shop.jump(minutes=20)

    switches.set_renewals(percent=0, actor=STAFF)
    switches.hold_releases(held=True, actor=STAFF)
    shop.run_until_idle()
    assert watch_for(140) == set()
    shop.jump(hours=5)
    shop.run_until_idle()
    assert watch_for(140) == {"renewals_off", "releases_held"}

    switches.hold_releases(held=False, actor=STAFF)
    for percent in (50, 100):
        switches.set_renewals(percent=percent, actor=STAFF)
        assert watch_for(80) == set()
    shop.jump(minutes=11)
    assert watch_for(80) == {"queue_age"}

    shop.run_until_idle()
    today = readings.read().run
    assert (today.expected, today.due, today.paid, today.declined) == (5, 0, 4, 1)
    assert watch_for(140) == set()
    assert Alert.objects.filter(severity="page").count() == 1


def test_a_provider_that_does_not_answer_pages_until_it_does(shop, watch_for):
    shop.crowd(10)
    shop.sandbox.drop_request(times=None)
    shop.run("renewals")
    for key in "abc":
        with pytest.raises(ProviderUnavailableError):
            signups.checkout_url(signups.freeze(OrderFactory(), key=key))

    ALERTS.run()
    assert {alert.name for alert in status().alerts} == {"retry_volume", "checkout_errors"}
    Breaker.objects.update(opened_at=F("opened_at") - timedelta(seconds=30))
    shop.jump(minutes=16)
    assert watch_for(60) >= {"breaker_open", "renewal_failures", "old_unknown_attempts"}

    shop.sandbox.clear_faults()
    shop.run_until_idle()
    CallCount.objects.update(at=F("at") - timedelta(hours=1))
    assert watch_for(310) == set()


def test_webhooks_are_silent_only_if_they_never_bring_what_the_sweep_found(shop, watch_for, client):
    shop.subscription()
    shop.jump(minutes=3)
    shop.run_until_idle()
    assert watch_for(10) == watch_for(140) == set()

    shop.jump(seconds=2)
    AlertWatch.objects.update(offset=clock.offset())
    shop.subscription()
    SweepCursor.objects.update(caught_up_at=F("caught_up_at") - sweep.EVERY)
    shop.run("provider")
    assert watch_for(140) == {"silent_webhooks"}

    for event in shop.sandbox.events():
        shop.deliver(client, event)
    assert watch_for(140) == set()


def test_a_restore_late_mail_and_an_unplaced_payment_are_each_told_of(shop, watch_for):
    restore = Restore.objects.create(missing_from=clock.now(), stage="done")
    paid = shop.sandbox.charges(subscription=shop.subscription().public_id)[0]
    ForgottenPayment.objects.create(
        restore=restore,
        state="unplaced",
        stripe_charge_id=paid["id"],
        amount=2300,
        refunded=0,
        paid_at=clock.now(),
        card={},
        metadata={},
    )
    for about in "abc":
        outbox.add("unheard_of", about=about)
    shop.jump(minutes=31)
    assert watch_for(70) >= {"restore", "stuck_mail", "unplaced_payments"}

    shop.sandbox.refund(paid["id"])
    shop.run("provider")
    switches.set_renewals(percent=0, actor=STAFF)
    switches.set_renewals(percent=100, actor=STAFF)
    # The sample payment is also a real one, whose parcel now waits.
    assert watch_for(130) == {"stuck_mail", "refunds_to_decide", "shipments_kept_back"}


def test_each_tenth_of_growth_opens_a_review_that_only_staff_close(watch_for):
    def grown_to(size):
        reviewed = readings.read().reviewed_subscriptions
        shop = run(subscriptions=size, busiest_morning=19_000)
        return watch_for(200, quiet_but(run=shop, reviewed_subscriptions=reviewed))

    assert grown_to(100_000) == grown_to(100_000) == {"capacity_review"}
    assert "19,000 renewals, which will take at least 16 min" in Alert.objects.get().summary
    call_command("alerts", "close-review", "--reason", "There is room")
    assert AuditEntry.objects.get(action="alert_closed").reason == "There is room"
    assert (grown_to(109_999), grown_to(110_000)) == (set(), {"capacity_review"})


def test_a_worker_is_missed_unless_it_was_stopped_replaced_or_forgotten(transactional_db):
    def after_a_minute_without(*names):
        minute = timedelta(minutes=1)
        Heartbeat.objects.update(started_at=F("started_at") - 2 * minute)
        Heartbeat.objects.filter(name__in=names).update(beat_at=F("beat_at") - minute)
        return [alert.summary for alert in status().alerts]

    pulse = heartbeats.Pulse()
    pulse.beat()
    for name in "abc":
        Heartbeat.objects.create(name=name)
    pulse.stop()
    assert after_a_minute_without(Heartbeat.objects.get(stopped=True).name) == []
    assert after_a_minute_without("a", "b") == [
        "Stopped without warning, and not replaced: worker b, a."
    ]

    Heartbeat.objects.create(name="d")
    assert [worker.name for worker in heartbeats.workers() if worker.state == "dead"] == ["a"]
    call_command("alerts", "forget-workers")
    assert status().alerts == []

    Heartbeat.objects.update(stopped=True)
    assert [(a.name, a.opened_at) for a in status().alerts] == [("worker_stopped", None)]


def test_a_pool_is_saturated_by_waiting_and_not_by_being_full(watch_for, database_url):
    with ConnectionPool(database_url, min_size=1, max_size=1) as pool, ExitStack() as held:
        pool.wait()
        before = pool.get_stats()
        held.enter_context(pool.connection())
        pool_waits.report("web", pool_waits.mean_wait(before, pool.get_stats()))
        assert watch_for(40) == set()

        waiter = in_thread(lambda: pool.putconn(pool.getconn()))
        eventually(lambda: pool.get_stats()["requests_waiting"], seconds=10)
        pool_waits.report("web", pool_waits.mean_wait(pool.get_stats(), pool.get_stats()))
        assert watch_for(40) == {"pool_saturation"}
        held.close()
        waiter.result(10)


def test_an_open_alert_gives_the_present_count_and_tells_nobody_again(watch_for, owner_client):
    watch_for(70, quiet_but(late_mail=50))
    told = AlertMessage.objects.count()

    assert watch_for(10, quiet_but(late_mail=700)) == {"stuck_mail"}

    for url in ("/admin/", "/admin/ops/alert/"):
        assert "700 emails have waited" in owner_client.get(url).text, url
    assert [alert.summary[:3] for alert in status().alerts] == ["700"]
    assert AlertMessage.objects.count() == told
