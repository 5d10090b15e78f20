import json
import time

import pytest
import stripe
from djstripe import models as copies

from billing.events import mirror
from billing.events.webhooks import MAX_BODY_BYTES
from billing.models import EventReceipt, LedgerEntry, SweepCursor
from billing.ops.models import AuditEntry
from subscriptions.lifecycle import renewals
from subscriptions.models import Subscription
from subscriptions.operations.monitoring.status import status
from subscriptions.sales import signups
from tests.factories import OrderFactory
from tests.racing import at_once, in_thread
from tests.shop import GOOD, NO_FUNDS

EVENT = json.dumps(
    {"id": "evt_1", "type": "charge.updated", "created": 1, "data": {"object": {}}}
).encode()


def sign(body, secret="whsec_test", age=0):
    text = body.decode(errors="replace")
    return stripe.WebhookSignature.generate_signature_header(text, secret, int(time.time()) - age)


def post(client, body, signature):
    headers = {"Stripe-Signature": signature}
    return client.post("/webhooks/stripe/", body, "application/json", headers=headers)


@pytest.mark.parametrize(
    ("body", "signature", "code"),
    [
        (EVENT, lambda body: "", 400),
        (EVENT, lambda body: "t=1,v1=é", 400),
        (EVENT, lambda body: sign(body, "whsec_other"), 400),
        (EVENT, lambda body: sign(body, age=600), 400),
        (EVENT + b" ", lambda body: sign(EVENT), 400),
        (b"\xff\xfe" + EVENT, sign, 400),
        (b"not json", sign, 400),
        (b"[]", sign, 400),
        (b"[" * 100_000, sign, 400),
        (b'{"id": "evt_1"}', sign, 400),
        (EVENT + b" " * MAX_BODY_BYTES, sign, 413),
    ],
    ids=lambda value: str(len(value)) if isinstance(value, bytes) else "",
)
def test_a_bad_webhook_is_refused_and_stores_nothing(db, client, body, signature, code):
    assert post(client, body, signature(body)).status_code == code
    assert not copies.Event.objects.exists()
    assert not EventReceipt.objects.exists()


def test_either_secret_is_accepted_while_one_is_rolled(db, client, settings):
    settings.PROVIDER_WEBHOOK_SECRETS = ["whsec_new", "whsec_old"]

    assert post(client, EVENT, sign(EVENT, "whsec_old")).status_code == 200
    assert copies.Event.objects.get().id == "evt_1"


def test_the_same_event_arriving_twice_at_once_is_stored_once_and_calls_nobody(shop, client):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_reply(after="confirm")
    shop.run("renewals")
    event = shop.sandbox.events("payment_intent.succeeded")[-1]
    calls = len(shop.sandbox.calls())

    answers = at_once(*[lambda: shop.deliver(type(client)(), event)] * 4)
    at_once(*[lambda: shop.run("provider")] * 2)

    assert [answer.status_code for answer in answers] == [200] * 4
    assert EventReceipt.objects.filter(stripe_id=event["id"]).count() == 1
    assert shop.invoices(subscription).last().state == "paid"
    assert LedgerEntry.objects.count() == 2
    assert len(shop.sandbox.calls()) == calls
    shop.deliver(client, event)
    assert EventReceipt.objects.get(stripe_id=event["id"]).processed_at


def test_events_in_reverse_leave_the_providers_final_state(shop, client):
    subscription = shop.subscription(due=True, card=NO_FUNDS)
    seen = len(shop.sandbox.events())
    shop.run("renewals")

    for event in reversed(shop.sandbox.events()[seen:]):
        shop.deliver(client, event)
        shop.run("provider")

    attempt = shop.attempts(subscription).get()
    assert (attempt.state, attempt.resolved) == ("declined", True)
    assert mirror.load("payment_intent", attempt.stripe_intent_id)["status"] == "canceled"
    assert shop.invoices(subscription).last().retries_used == 0


def test_an_old_card_update_does_not_overwrite_a_newer_one(shop, client):
    card = shop.subscription().card
    for year in (2031, 2035):
        shop.jump(seconds=5)
        shop.sandbox.bank_updates_card(card.stripe_id, exp_year=year)

    for event in reversed(shop.sandbox.events("payment_method.automatically_updated")):
        shop.deliver(client, event)
        shop.run("provider")

    card.refresh_from_db()
    assert card.exp_year == 2035


def test_the_first_attempts_decline_event_settles_nothing_of_the_second(shop, client):
    subscription = shop.past_due()
    [decline] = shop.sandbox.events("payment_intent.payment_failed")
    shop.set_card(subscription, GOOD)
    shop.jump(days=1)
    shop.run("provider")
    gate = shop.sandbox.hold(on="confirm")
    worker = in_thread(lambda: shop.run("renewals"))
    gate.wait_for_arrival()

    shop.deliver(client, decline | {"id": "evt_sent_late"})
    assert shop.run("provider") == 1
    assert [a.state for a in shop.attempts(subscription)] == ["declined", "unknown"]

    gate.release()
    worker.result(30)
    assert [a.state for a in shop.attempts(subscription)] == ["declined", "paid"]


def test_an_event_about_someone_elses_payment_changes_no_subscription(shop, client):
    subscription = shop.past_due()
    theirs = shop.attempts(subscription).get().params["metadata"] | {"shop": "another"}
    shop.sandbox.plant_charge(2300, metadata=theirs)
    before = list(Subscription.objects.values()), AuditEntry.objects.count()

    answer = shop.deliver(client, shop.sandbox.events("payment_intent.succeeded")[-1])
    shop.run_until_idle()

    assert answer.status_code == 200
    assert (list(Subscription.objects.values()), AuditEntry.objects.count()) == before
    assert not EventReceipt.objects.filter(processed_at=None).exists()


def test_a_signup_is_completed_with_no_webhook_and_no_return(shop):
    signup = signups.freeze(OrderFactory(), key="closed the tab")
    shop.sandbox.pay_checkout(signups.checkout_url(signup))
    assert not Subscription.objects.exists()

    shop.run_until_idle()

    assert Subscription.objects.get().signup == signup
    shop.assert_sound()


def test_the_sweep_keeps_its_place_through_a_failure_in_mid_list(shop):
    for _ in range(130):
        shop.sandbox.plant_charge(100)
    gate = shop.sandbox.hold(on="events.list", after_effect=True)
    worker = in_thread(lambda: shop.run("provider"))
    gate.wait_for_arrival()
    shop.sandbox.fail(on="events.list", status=503)
    gate.release()
    worker.result(60)
    cursor = SweepCursor.objects.get()
    assert cursor.pass_after
    assert cursor.caught_up_at is None

    shop.run_until_idle()

    stored = set(EventReceipt.objects.values_list("stripe_id", flat=True))
    assert {e["id"] for e in shop.sandbox.events("payment_intent.succeeded")} <= stored


def test_no_renewal_is_claimed_until_the_sweep_has_caught_up(shop):
    subscription = shop.subscription()
    shop.run_until_idle()
    shop.jump_to(subscription.renews_on)
    assert renewals.due(shop.settings).count() == 1

    assert shop.run("renewals") == 0
    assert [alert.name for alert in status().alerts] == ["sweep_failing"]
    shop.run("provider")
    assert shop.run("renewals") == 1


def test_the_local_copy_has_stripes_objects_and_no_secret(shop, settings):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    charge = shop.sandbox.charges(subscription.public_id)[-1]
    refund = shop.sandbox.refund(charge["id"], 500)
    dispute = shop.sandbox.open_dispute(charge["id"])

    shop.live(1)

    copy = copies.Charge.objects.get(id=charge["id"])
    assert copy.stripe_data["amount_refunded"] == 500
    assert copy.payment_intent.stripe_data["status"] == "succeeded"
    assert copies.Refund.objects.get(id=refund["id"]).charge == copy
    assert copies.Dispute.objects.get(id=dispute["id"]).charge == copy
    kept = str([list(m.objects.values()) for m in (copies.Event, *mirror.MODELS.values())])
    assert "secret" not in kept
    assert not copies.APIKey.objects.exists()
