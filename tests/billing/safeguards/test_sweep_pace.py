"""The sweep reads seldom enough for an idle shop's allowance, and fast enough for a morning."""

import random
from datetime import timedelta

import pytest

from billing import gateway
from billing.events import event_batches
from billing.safeguards import sweep


def reads_in(shop, minutes):
    before = len(shop.sandbox.calls())
    for _ in range(minutes):
        shop.jump(minutes=1)
        shop.run_until_idle()
    return len(shop.sandbox.calls()) - before


def test_an_idle_shop_stays_well_within_ten_thousand_reads_a_month(shop):
    shop.run_until_idle()

    a_month = reads_in(shop, 60) * (timedelta(days=31) // timedelta(hours=1))

    assert 0 < a_month < 5000
    assert sweep.is_fresh()


def test_the_sweep_is_frequent_while_customers_are_being_charged(shop):
    shop.subscription(due=True)
    shop.run_until_idle()

    assert reads_in(shop, 8) == 4


def list_of_events(shop, bursts):
    """So many events in each of several seconds, that many seconds apart."""
    card = shop.sandbox.saved_card()["id"]
    for gap, count in bursts:
        shop.sandbox.set_clock(shop.sandbox.clock_offset() + gap)
        for _ in range(count):
            shop.sandbox.bank_updates_card(card, exp_month=1)
    return [event.id for event in read_all(lambda after: gateway.list_events(since=0, after=after))]


def read_all(read, turns=None):
    events, after = [], ""
    while True:
        page = read(after)
        events += page.items
        if turns is not None:
            turns.append(len(page.items))
        if not (after := page.after):
            return events


def test_with_a_raised_limit_one_turn_reads_as_many_events_as_the_places_make(shop, settings):
    every = list_of_events(shop, [(2, 20)] * 30)
    settings.PROVIDER_CONCURRENCY, turns = 250, []

    events = read_all(lambda after: event_batches.read(since=0, after=after), turns)

    assert [event.id for event in events] == every
    # A turn takes two calls' time, in which 200 places make 400 events.
    assert turns[0] > 400


@pytest.mark.parametrize("seed", [1, 2])
def test_spans_read_at_once_miss_no_event_in_bursts_gaps_and_failures(shop, settings, seed):
    dice = random.Random(seed)
    sizes = [130, *[5] * 12, *[30] * 5, 110]
    dice.shuffle(sizes)
    list_of_events(shop, [(dice.choice([1, 1, 3, 500]), size) for size in sizes])
    since = shop.sandbox.events()[20]["created"]
    wanted = read_all(lambda after: gateway.list_events(since=since, after=after))
    settings.PROVIDER_CONCURRENCY = 100
    shop.sandbox.fail(on="events.list", times=3, every=5)

    def read(after):
        page = event_batches.read(since=since, after=after)
        return read(after) if isinstance(page, gateway.Unknown) else page

    assert [event.id for event in read_all(read)] == [event.id for event in wanted]
