"""After `setup`, one endpoint sends this shop's events here, and the shop has its secret."""

import json

import pytest
import stripe
from django.core.management import call_command

from billing import gateway
from billing.events import webhook_secrets
from billing.gateway.probes import PERMISSIONS
from billing.models import EventReceipt, WebhookSecret
from billing.ops.models import AlertWatch
from tests.config.deploys.first_run.owning import (
    URL,
    add_by_hand,
    dashboard,
    endpoints,
    faults,
    restrict,
    setup,
)
from tests.system.servers import sql
from tests.waiting import eventually

MOVED = "https://moved.example.com"


def status_for(client, secret):
    body = json.dumps({"id": "evt_sample", "type": "ping", "created": 1, "data": {"object": {}}})
    headers = {"Stripe-Signature": stripe.WebhookSignature.generate_signature_header(body, secret)}
    return client.post("/webhooks/stripe/", body, "application/json", headers=headers).status_code


def the_endpoint(shop, url=URL):
    """The only enabled one, having checked that it is sound and that only its secret is kept."""
    [found] = [endpoint for endpoint in endpoints(shop.sandbox) if endpoint.status == "enabled"]
    assert (found.url, found.api_version) == (url, gateway.API_VERSION)
    assert set(found.enabled_events) == set(gateway.EVENT_TYPES)
    assert (
        list(webhook_secrets.kept())
        == [found.id]
        == [row.pk for row in WebhookSecret.objects.all()]
    )
    return found


def writes(shop):
    operations = [call["operation"] for call in shop.sandbox.calls()]
    return [name for name in operations if name.startswith("webhook_") and "list" not in name]


def test_a_server_that_was_running_accepts_stripes_next_event(served):
    assert setup().ok
    served.sandbox.plant_charge(2300)

    brought = EventReceipt.objects.filter(source="webhook", type="payment_intent.succeeded")
    eventually(brought.exists)


def test_the_secret_is_encrypted_and_never_printed(owned):
    run = setup()

    [secret] = webhook_secrets.kept().values()
    assert secret.startswith("whsec_") and "whsec_" not in run.said
    assert "whsec_" not in str(sql("SELECT * FROM billing_webhooksecret"))
    assert "whsec_" not in str(sql("SELECT * FROM ops_auditentry"))


def test_a_second_run_changes_nothing(owned):
    assert setup().ok and setup().ok

    the_endpoint(owned)
    assert writes(owned) == ["webhook_endpoints.create"]


def test_with_no_secret_at_all_every_webhook_is_refused(owned, client):
    assert status_for(client, "") == status_for(client, "whsec_test") == 400


def test_a_new_secret_shuts_out_the_old_one_at_once(owned, client):
    setup()
    [old] = webhook_secrets.kept().values()
    assert status_for(client, old) == 200

    assert setup("--new-secret").ok

    new = webhook_secrets.kept()[the_endpoint(owned).id]
    assert (status_for(client, old), status_for(client, new)) == (400, 200)


@pytest.mark.parametrize("fault", ["drop_request", "drop_reply"])
@pytest.mark.parametrize("step", ["list", "create", "delete"])
def test_a_run_that_broke_off_at_any_call_is_finished_by_the_next(owned, fault, step):
    setup()
    getattr(owned.sandbox, fault)(f"webhook_endpoints.{step}")

    assert not setup("--new-secret").ok
    assert {found.id for found in endpoints(owned.sandbox)} & set(webhook_secrets.kept())
    assert setup().ok
    assert [the_endpoint(owned).id] == [found.id for found in endpoints(owned.sandbox)]


@pytest.mark.parametrize(
    "change",
    [
        {"enabled_events": gateway.EVENT_TYPES[1:]},
        {"enabled_events": [*gateway.EVENT_TYPES, "payout.paid"]},
        {"disabled": True},
    ],
)
def test_other_events_or_a_disabled_endpoint_are_mended_under_the_same_secret(owned, change):
    setup()
    first = the_endpoint(owned)
    dashboard(owned.sandbox).webhook_endpoints.update(first.id, change)

    assert setup().ok
    assert the_endpoint(owned).id == first.id


def test_an_endpoint_of_an_earlier_api_version_is_replaced(owned):
    mark = {"shop": owned.settings.installation}
    old = add_by_hand(owned.sandbox, api_version="2024-06-20", metadata=mark)
    WebhookSecret.objects.create(endpoint_id=old.id, secret=old.secret)

    assert setup().ok
    assert [the_endpoint(owned).id] == [found.id for found in endpoints(owned.sandbox)] != [old.id]


def test_a_backup_from_before_the_last_registration_gets_a_new_endpoint(owned):
    setup()
    backup = WebhookSecret.objects.get()
    setup("--new-secret")
    WebhookSecret.objects.all().delete()
    backup.save()
    assert "does not have the endpoint's secret" in faults()["webhook"]

    assert setup().ok
    the_endpoint(owned)


def test_a_secret_under_a_lost_key_breaks_nothing_else_and_is_replaced(owned, settings, client):
    setup()
    [secret] = webhook_secrets.kept().values()
    settings.SECRET_KEY, settings.PROVIDER_WEBHOOK_SECRETS = "another" * 8, ["whsec_by_hand"]

    assert (status_for(client, secret), status_for(client, "whsec_by_hand")) == (400, 200)
    assert "SECRET_KEY_FALLBACKS" in faults()["webhook"]
    assert setup().ok
    the_endpoint(owned)


def test_a_copy_leaves_the_real_shops_endpoint_alone(owned, settings):
    setup()
    calls = len(owned.sandbox.calls())
    settings.SITE_URL = "https://staging.example.com"

    run = setup("--new-secret")

    assert not run.ok and "is a copy" in run.said
    assert len(owned.sandbox.calls()) == calls
    the_endpoint(owned)


def test_the_endpoint_follows_a_confirmed_move_and_the_old_site_cannot_take_it_back(
    owned, settings
):
    setup()
    first, old_site = the_endpoint(owned), settings.SITE_URL
    settings.SITE_URL = MOVED
    call_command("confirm_site", MOVED)

    assert setup().ok
    assert the_endpoint(owned, f"{MOVED}/webhooks/stripe/").id == first.id

    # The database that was left behind still takes itself for the shop.
    settings.SITE_URL = old_site
    owned.configure(site_url=old_site)
    run = setup("--new-secret")
    assert not run.ok and f"sends this shop's events to {MOVED}" in run.said
    assert the_endpoint(owned, f"{MOVED}/webhooks/stripe/").id == first.id


def test_endpoints_of_other_sites_and_other_shops_are_never_changed(owned):
    add_by_hand(owned.sandbox, url="https://blog.example.com/hook")
    twin = add_by_hand(owned.sandbox, metadata={"shop": "another"})
    before = [found.to_dict() for found in endpoints(owned.sandbox)]

    run = setup()

    assert run.ok and f"{twin.id} has this address too" in run.said
    assert [found.to_dict() for found in endpoints(owned.sandbox)[:2]] == before


def test_an_endpoint_made_by_hand_goes_on_with_a_key_that_only_reads_them(owned, settings, client):
    made = add_by_hand(owned.sandbox, enabled_events=["*"])
    settings.PROVIDER_WEBHOOK_SECRETS = [made.secret]
    restrict(owned.sandbox, settings, PERMISSIONS)

    assert setup().ok
    assert writes(owned) == ["webhook_endpoints.create"] and not WebhookSecret.objects.exists()
    assert status_for(client, made.secret) == 200


@pytest.mark.parametrize(("version", "secrets"), [("2024-06-20", ["whsec_old"]), (None, [])])
def test_one_made_by_hand_that_cannot_serve_is_disabled_not_deleted(
    owned, settings, version, secrets
):
    add_by_hand(owned.sandbox, api_version=version or gateway.API_VERSION)
    settings.PROVIDER_WEBHOOK_SECRETS = secrets

    assert setup().ok
    the_endpoint(owned)
    assert [found.status for found in endpoints(owned.sandbox)] == ["disabled", "enabled"]


def test_a_stand_in_for_the_secret_does_not_stop_the_endpoint_being_made(owned, settings):
    settings.PROVIDER_WEBHOOK_SECRETS = ["anything"]

    assert setup().ok
    the_endpoint(owned)


def test_a_key_that_may_not_write_endpoints_is_told_the_permission(owned, settings):
    restrict(owned.sandbox, settings, PERMISSIONS)
    run = setup()
    assert not run.ok and "lacks rak_webhook_write (Webhook Endpoints: Write)" in run.said

    restrict(owned.sandbox, settings, [*PERMISSIONS, "rak_webhook_write"])
    assert setup().ok and setup("--new-secret").ok


def test_stripes_reason_for_refusing_an_endpoint_is_shown(owned):
    for number in range(16):
        add_by_hand(owned.sandbox, url=f"https://example.com/{number}")

    run = setup()
    assert not run.ok and "maximum of 16" in run.said


def test_events_missed_under_a_wrong_secret_are_not_held_against_the_new_one(owned):
    setup()
    AlertWatch.objects.create(pk=1, steady_since=owned.settings.opened_at)
    owned.run("provider")
    assert "setup --new-secret" in faults()["webhook"]

    assert setup("--new-secret").ok
