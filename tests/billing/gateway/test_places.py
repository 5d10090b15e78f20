"""No more requests are in progress than Stripe allows, and those that matter most go first."""

from uuid import uuid4

import pytest
from django.db.models.functions import Now

from billing import gateway
from billing.gateway.calls import call_counts, limiter, places
from billing.gateway.calls.places import Rank
from billing.models import CallPlace, CallWaiter, RateBucket
from billing.ops.db.prepared import FromNow
from subscriptions.operations.monitoring import todays_run
from tests.racing import at_once, in_thread
from tests.system.workers import worker
from tests.waiting import eventually


def held():
    return CallPlace.objects.filter(leased_until__gt=Now())


def taken_by_other_hosts(count):
    CallPlace.objects.all().delete()
    CallPlace.objects.bulk_create(
        CallPlace(number=n, leased_until=FromNow(60)) for n in range(count)
    )


def wait_for_waiters(count):
    eventually(lambda: CallWaiter.objects.count() == count)


def read():
    return gateway.read_intent("pi_any")


def charge():
    return gateway.confirm_intent("pi_any", uuid4().hex, lambda shop: True)


def read_for_a_customer():
    with gateway.customer_waiting():
        return gateway.read_checkout("cs_any")


@pytest.mark.parametrize(
    ("limit", "percent", "usable"),
    [(50, 80, (50, 45, 40, 40)), (50, 100, (50, 47, 45, 45)), (200, 80, (200, 180, 160, 160))],
)
def test_customers_keep_their_share_of_the_places(settings, limit, percent, usable):
    settings.PROVIDER_CONCURRENCY, settings.WORKER_RATE_PERCENT = limit, percent

    assert tuple(places.usable_by(rank).stop for rank in Rank) == usable


def test_workers_stop_at_forty_calls_and_a_customer_is_served_beside_them(shop):
    shop.sandbox.set_rate_limits(None, None, 50)
    gate = shop.sandbox.hold(on="confirm", times=None)
    calls = [in_thread(charge) for _ in range(60)]
    for _ in range(40):
        gate.wait_for_arrival(30)
    wait_for_waiters(1)

    assert read_for_a_customer().reason == "refused"  # by Stripe: there is no such page
    assert len(shop.sandbox.calls("confirm")) == 40
    eventually(lambda: len(limiter._waiting) == 20)

    gate.release()
    assert {call.result(30).reason for call in calls} == {"refused"}
    assert {call["status"] for call in shop.sandbox.calls()} == {404}
    assert not held().exists() and not CallWaiter.objects.exists()


@pytest.mark.parametrize("limit", [2, 3, 7, 50, 1000])
def test_every_rank_has_a_place_whatever_the_limit(settings, limit):
    settings.PROVIDER_CONCURRENCY = limit

    assert all(places.usable_by(rank) for rank in Rank)


@pytest.mark.parametrize(("hanging", "left"), [(Rank.CHECKOUT, (10, 20)), (Rank.UPKEEP, (0, 20))])
def test_calls_that_hang_leave_places_for_the_work_that_ranks_after_them(shop, hanging, left):
    def take_all(rank):
        return sum(places._try(rank, 60, None) is not None for _ in range(50))

    take_all(hanging)

    assert (take_all(Rank.UPKEEP), take_all(Rank.CHARGE)) == left


def test_a_place_is_never_given_to_two_hosts(shop):
    def take_all():
        found = (places._try(Rank.CHARGE, 60, None) for _ in range(200))
        return [place.number for place in found if place]

    numbers = [number for taken in at_once(*[take_all] * 6) for number in taken]

    assert sorted(numbers) == list(range(40))


def test_upkeep_gets_the_next_place_before_charges_that_have_waited_longer(shop):
    taken_by_other_hosts(40)
    gate = shop.sandbox.hold(on="events.list")
    charging = in_thread(charge)
    wait_for_waiters(1)
    sweeping = in_thread(lambda: gateway.list_events(since=0))
    wait_for_waiters(2)

    CallPlace.objects.filter(number=27).update(leased_until=None)
    gate.wait_for_arrival(30)
    assert [call["operation"] for call in shop.sandbox.calls()] == ["events.list"]

    gate.release()
    assert sweeping.result(30).items == ()
    assert charging.result(30).reason == "refused"


def test_a_host_does_not_take_back_a_place_for_which_another_waits(shop):
    taken_by_other_hosts(39)
    other = CallWaiter.objects.create(rank=Rank.CHARGE, leased_until=FromNow(60))

    assert places.take(Rank.CHARGE, seconds=60, patience=0.1) is None

    CallWaiter.objects.filter(pk=other.pk).update(leased_until=FromNow(-1))  # it has died
    assert places.take(Rank.CHARGE, seconds=60, patience=0.1).number == 39


def test_a_call_that_gets_no_place_in_time_is_not_sent(shop, monkeypatch):
    monkeypatch.setitem(limiter.LONGEST_WAIT_SECONDS, "customer", 0.1)
    taken_by_other_hosts(50)

    assert read_for_a_customer().reason == "rate_limited"
    assert shop.sandbox.calls() == []
    assert not CallWaiter.objects.exists()


def test_a_place_is_given_back_when_the_queue_for_the_rate_is_too_long(shop):
    RateBucket.objects.create(name="worker:*", free_at=FromNow(300))

    assert read().reason == "rate_limited"
    assert not held().exists()


def test_a_call_that_timed_out_keeps_its_place_since_stripe_still_counts_it(shop, settings):
    settings.PROVIDER_TIMEOUT = 1
    shop.sandbox.hold(on="retrieve")

    assert read().reason == "no_reply"
    assert CallPlace.objects.get().leased_until is not None


def test_a_holder_that_outlived_its_lease_does_not_free_the_next_holders_place(shop):
    taken_by_other_hosts(39)
    stalled = places.take(Rank.CHARGE, seconds=0, patience=1)
    assert places.take(Rank.CHARGE, seconds=60, patience=1).number == stalled.number

    places.give_back(stalled)

    assert held().count() == 40


def test_the_place_of_a_killed_worker_comes_free_by_itself(shop, process_env, tmp_path):
    shop.subscription(due=True)
    gate = shop.sandbox.hold(on="confirm")
    variables = {"NEXTBAG_PROVIDER_CONCURRENCY": "2", "NEXTBAG_PROVIDER_TIMEOUT": "3"}
    with worker(process_env | variables, tmp_path):
        gate.wait_for_arrival(60)
    assert held().filter(number=0).exists()

    eventually(lambda: not held().exists())


def test_renewals_are_claimed_only_while_few_calls_wait(shop, settings):
    settings.PROVIDER_ENDPOINT_RATE = 25
    assert limiter.room_for_charges() == 30
    taken_by_other_hosts(40)

    calls = [in_thread(charge) for _ in range(4)]

    eventually(lambda: limiter.room_for_charges() == 26)
    taken_by_other_hosts(0)
    for call in calls:
        call.result(30)
    assert limiter.room_for_charges() == 30


def test_todays_run_says_what_a_slow_provider_allows(shop, settings):
    settings.PROVIDER_ENDPOINT_RATE = 25
    assert todays_run.read(shop.settings).slowness == ""

    call_counts.count("intent.confirm", {}, 3800)

    run = todays_run.read(shop.settings)
    assert (run.allowed_rate, round(run.possible_rate, 2)) == (20, 5.26)
    assert run.slowness == " Stripe is answering slowly, which allows 5.3 a second."
