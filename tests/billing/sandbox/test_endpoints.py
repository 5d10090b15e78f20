import pytest
import stripe

from billing.sandbox.server import running
from billing.sandbox.state.store import Store
from tests.billing.sandbox.provider import Provider
from tests.waiting import eventually


def register(provider, receiver, monkeypatch):
    endpoint = provider.api.webhook_endpoints.create(
        {"url": receiver.url, "enabled_events": ["payment_intent.succeeded"]}
    )
    monkeypatch.setattr("tests.billing.sandbox.provider.SECRET", endpoint.secret)
    return endpoint


def charge(provider):
    provider.plant_charge(2300)
    eventually(lambda: provider.webhooks_pending() == 0)


def test_only_the_reply_that_makes_an_endpoint_shows_its_secret(provider):
    api = provider.api.webhook_endpoints
    made = api.create({"url": "https://shop.example.com/hook", "enabled_events": ["*"]})

    assert made.secret.startswith("whsec_")
    for later in (api.retrieve(made.id), api.list(), api.update(made.id, {"disabled": True})):
        assert made.id in str(later) and made.secret not in str(later)


def test_an_endpoint_gets_its_own_events_while_it_is_enabled(provider, receiver, monkeypatch):
    api, made = provider.api.webhook_endpoints, register(provider, receiver, monkeypatch)
    charge(provider)
    api.update(made.id, {"enabled_events": ["charge.updated"]})
    charge(provider)
    api.update(made.id, {"disabled": True})
    charge(provider)

    assert receiver.types == ["payment_intent.succeeded", "charge.updated"]


def test_a_deleted_endpoint_is_not_listed_or_sent_what_was_waiting(provider, receiver, monkeypatch):
    made = register(provider, receiver, monkeypatch)
    provider.set_webhook_faults(delay=3600)
    provider.plant_charge(2300)
    assert provider.webhooks_pending() == 1

    provider.api.webhook_endpoints.delete(made.id)
    provider.clear_faults()
    charge(provider)

    assert receiver.events == provider.api.webhook_endpoints.list().data == []


def test_nothing_is_queued_for_an_address_that_is_not_on_loopback(provider):
    provider.set_webhook_faults(delay=3600)
    provider.api.webhook_endpoints.create({"url": "http://shop.invalid/", "enabled_events": ["*"]})
    provider.plant_charge(2300)

    assert provider.webhooks_pending() == 0


def test_a_version_cannot_be_changed_and_an_account_has_sixteen_endpoints_at_most(provider):
    api, params = provider.api.webhook_endpoints, {"url": "https://shop.invalid/"}
    made = [api.create(params | {"enabled_events": ["*"]}) for _ in range(16)]

    with pytest.raises(stripe.InvalidRequestError, match="maximum of 16"):
        api.create(params | {"enabled_events": ["*"]})
    with pytest.raises(stripe.InvalidRequestError, match="unknown parameter"):
        api.update(made[0].id, {"api_version": stripe.api_version})


def test_a_state_from_before_endpoints_had_secrets_opens_and_delivers(tmp_path, receiver):
    store = Store(tmp_path)
    old = {"url": receiver.url, "enabled_events": ["*"], "api_version": None, "status": "enabled"}
    store.save(
        {"id": "we_old", "object": "webhook_endpoint", "created": 1, "livemode": False, **old}
    )
    store.save({"id": "evt_old", "object": "event", "created": 1, "type": "charge.updated"})
    store.run("INSERT INTO deliveries VALUES ('evt_old', 0, 0)")
    store.set_setting("webhook", [receiver.url, "whsec_sandbox"])
    store.close()

    with running(tmp_path) as url:
        provider = Provider(url)
        charge(provider)
        assert provider.api.webhook_endpoints.update("we_old", {"disabled": True}).id == "we_old"

    assert len(receiver.events) == 3 and "evt_old" in [event.id for event in receiver.events]
