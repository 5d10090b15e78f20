import pytest

from billing.sandbox.control import SandboxError
from tests.billing.sandbox.provider import DAY, SECRET
from tests.waiting import eventually

ONE_CHARGE = ["payment_intent.succeeded", "charge.updated"]


@pytest.fixture
def provider(provider, receiver):
    provider.set_webhook(receiver.url, SECRET)
    yield provider
    provider.set_webhook(None)


def drain(provider):
    eventually(lambda: provider.webhooks_pending() == 0)


def test_events_follow_the_sandbox_clock_and_signatures_the_real_one(provider, receiver):
    provider.set_clock(-10 * DAY)
    charge = provider.plant_charge(2300)
    drain(provider)
    assert sorted(receiver.types) == sorted(ONE_CHARGE)
    assert abs(receiver.events[0].created - charge["created"]) < 60


def test_a_refused_event_is_sent_again(provider, receiver):
    receiver.down = True
    provider.plant_charge(2300)
    eventually(lambda: receiver.refused)
    receiver.down = False
    drain(provider)
    assert sorted(receiver.types) == sorted(ONE_CHARGE)


def test_events_can_be_late_doubled_and_reversed(provider, receiver):
    provider.set_webhook_faults(delay=3600)
    provider.plant_charge(2300)
    assert (provider.webhooks_pending(), receiver.events) == (2, [])

    provider.set_webhook_faults(duplicate=True, reverse=True)
    drain(provider)
    assert receiver.types == ["charge.updated"] * 2 + ["payment_intent.succeeded"] * 2


def test_a_lost_event_can_be_listed_for_thirty_days(provider, receiver):
    provider.set_webhook_faults(lose=True)
    provider.plant_charge(2300)
    assert (provider.webhooks_pending(), receiver.events) == (0, [])

    provider.set_clock(29 * DAY)
    [event] = provider.api.events.list({"types": ["charge.updated", "refund.created"]}).data
    assert provider.api.events.retrieve(event.id).data.object.amount == 2300
    provider.set_clock(31 * DAY)
    assert provider.api.events.list().data == []


def test_a_target_must_be_plain_http_with_a_secret(provider, receiver):
    with pytest.raises(SandboxError, match="must be http"):
        provider.set_webhook(receiver.url.replace("http", "ftp"), SECRET)
    with pytest.raises(SandboxError, match="secret"):
        provider.set_webhook(receiver.url, "")
