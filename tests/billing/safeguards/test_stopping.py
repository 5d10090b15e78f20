"""The switches, the circuit breaker and the stop for a wave of declines."""

from datetime import UTC, date, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from billing.invoicing import dunning
from billing.models import Attempt, Breaker, Stoppage
from billing.ops.jobs import leases
from billing.ops.models import AuditEntry
from billing.safeguards import may_bill, switches
from subscriptions import changes
from subscriptions.models import Subscription
from tests.racing import in_thread
from tests.shop import NO_FUNDS, STAFF
from tests.waiting import eventually


def test_a_pause_stops_a_charge_that_is_queued_and_still_settles_one_that_was_sent(shop):
    sent, queued = shop.crowd(2)
    shop.sandbox.drop_reply(after="confirm")
    gate = shop.sandbox.hold(on="create", after_effect=True)
    run = in_thread(lambda: shop.run("renewals"))
    gate.wait_for_arrival()
    eventually(Attempt.objects.filter(tries=1).exists, seconds=30)

    call_command("renewals", "pause", "--reason", "Looking into it")
    gate.release()
    run.result(30)
    shop.run_until_idle()

    assert sorted(len(shop.charged(row)) for row in (sent, queued)) == [1, 2]
    assert not Attempt.objects.filter(resolved=False).exists()
    entry = AuditEntry.objects.get(action="renewals_switched")
    assert (entry.reason, entry.details) == ("Looking into it", {"source": 100, "target": 0})
    assert shop.subscription().state == "active"

    call_command("renewals", "resume")
    shop.run_until_idle()
    assert [shop.charged(row) for row in (sent, queued)] == [[2300, 2300]] * 2
    shop.assert_sound()


@pytest.mark.parametrize(
    "words", ["resume --percent 0", "resume --percent 101", "pause --percent 5"]
)
def test_a_percentage_that_makes_no_sense_changes_nothing(db, words):
    with pytest.raises(CommandError, match="from 1 to 100"):
        call_command("renewals", *words.split())
    assert not Stoppage.objects.exists()


def test_held_releases_wait_until_they_are_resumed(shop):
    shipment = shop.shipments(shop.subscription())
    call_command("releases", "hold")
    shop.jump(days=3)

    shop.run_until_idle()
    assert shipment.get().state == "held"
    call_command("releases", "resume")
    shop.run_until_idle()
    assert shipment.get().state == "released"


@pytest.mark.parametrize(("hours", "days"), [(0.5, 0), (5, 1), (120, 5)])
def test_a_pause_moves_the_retries_and_the_end_of_grace(shop, hours, days):
    invoice = shop.past_due().open_invoice
    switches.set_renewals(percent=0, actor=STAFF)
    shop.jump(hours=hours)
    shop.run_until_idle()

    switches.set_renewals(percent=100, actor=STAFF)
    shop.run_until_idle()

    invoice.refresh_from_db()
    moved = timedelta(days=days)
    assert (invoice.next_try_on, invoice.grace_ends_on) == (
        date(2027, 2, 16) + moved,
        date(2027, 3, 1) + moved,
    )


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 100))))
def test_overlapping_stoppages_are_counted_once(spans):
    def at(hour):
        return datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=hour)

    hours = len({hour for start, length in spans for hour in range(start, start + length)})
    covered = dunning.time_covered((at(start), at(start + length)) for start, length in spans)
    owed = dunning.days_owed(covered).days

    assert 24 * (owed - 1) < hours - 1 <= 24 * owed


@pytest.mark.parametrize("failing", ["*", "confirm"])
def test_the_breaker_stops_new_claims_until_the_provider_charges_again(shop, failing):
    late = shop.subscription(cadence="2 months")
    subscriptions = shop.crowd(10)
    shop.sandbox.fail(on=failing, status=503, times=None)
    shop.run("renewals")
    assert may_bill.breaker_is_open()

    shop.change(late, changes.SendNow(renews_on=late.renews_on))
    for _ in range(3):
        shop.let_leases_end()
        shop.run("renewals")
    assert may_bill.breaker_is_open()
    assert not shop.attempts(late).exists()

    shop.sandbox.clear_faults()
    shop.run_until_idle()
    assert not may_bill.breaker_is_open()
    assert {tuple(shop.charged(row)) for row in [late, *subscriptions]} == {(2300, 2300)}
    assert Stoppage.objects.get().ended_at
    assert shop.mails(late, "payment") == []
    shop.assert_sound()


def test_a_wave_of_declines_stops_the_run_once_that_day(shop):
    subscriptions = shop.crowd(20, card=NO_FUNDS)
    shop.run("renewals")

    stoppage = Stoppage.objects.get(ended_at=None)
    assert stoppage.reason == "20 of the last 20 renewals were declined; 10% is usual."
    assert shop.settings.renewals_percent == 0

    switches.set_renewals(percent=100, actor=STAFF)
    shop.change(subscriptions[0], changes.UseCard(card=subscriptions[0].card.public_id))
    shop.run("renewals")
    assert shop.settings.renewals_percent == 100
    assert Subscription.objects.filter(state="past_due").count() == 20


def test_probes_do_not_use_up_an_attempts_tries(shop):
    subscriptions = shop.crowd(10)
    shop.sandbox.fail(on="confirm", status=503, times=None)
    shop.run("renewals")
    assert may_bill.breaker_is_open()
    Attempt.objects.filter(resolved=False).update(tries=leases.MAX_TRIES - 2)
    for _ in range(3):
        Breaker.objects.update(leased_until=None)
        shop.run("renewals")
    shop.sandbox.clear_faults()
    shop.run_until_idle()
    assert [len(shop.charged(row)) for row in subscriptions] == [2] * 10


def test_short_pauses_are_added_up_before_they_are_rounded(shop):
    invoice = shop.past_due().open_invoice
    for _ in range(3):
        switches.set_renewals(percent=0, actor=STAFF)
        shop.jump(minutes=70)
        switches.set_renewals(percent=100, actor=STAFF)
        shop.run_until_idle()
    before = invoice.grace_ends_on
    invoice.refresh_from_db()
    assert (invoice.grace_ends_on - before).days == 1
