"""The charging protocol under each fault that the provider can have."""

import pytest
from django.db import transaction

from billing import gateway
from billing.gateway import Canceled, Declined
from billing.models import Attempt, LedgerEntry
from billing.ops.db.connections import TransactionOpenError
from billing.ops.jobs import leases
from billing.payments import charging
from billing.payments.settlement import settle
from subscriptions.lifecycle import renewals
from subscriptions.operations.monitoring.status import status
from tests.racing import at_once, in_thread, racing_for
from tests.shop import NO_FUNDS

FAULTS = {
    "request lost": lambda box, step: box.drop_request(on=step),
    "reply lost": lambda box, step: box.drop_reply(after=step),
    "reply cut off": lambda box, step: box.cut_reply(after=step),
    "500 before the effect": lambda box, step: box.fail(on=step, status=500),
    "500 after the effect": lambda box, step: box.fail(on=step, status=500, after_effect=True),
    "503": lambda box, step: box.fail(on=step, status=503, times=3),
    "429": lambda box, step: box.fail(on=step, status=429, times=3),
    "bad API key": lambda box, step: box.fail(on=step, status=401, times=3),
}


def renew_without_events(shop):
    """Only the renewals job runs, so nothing is learned from the sweep."""
    for _ in range(8):
        shop.run("renewals")
        shop.let_leases_end()


@pytest.mark.parametrize("step", ["create", "confirm"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_provider_fault_ends_in_one_charge_and_is_never_a_decline(shop, fault, step):
    subscription = shop.subscription(due=True)
    FAULTS[fault](shop.sandbox, step)

    renew_without_events(shop)

    assert shop.charged(subscription) == [2300, 2300]
    assert shop.shipments(subscription).count() == 2
    shop.run_until_idle()
    assert shop.invoices(subscription).last().declined_on is None
    assert shop.mails(subscription, "needs you") == []
    shop.assert_sound()


@pytest.mark.parametrize("step", ["confirm", "cancel"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_decline_under_a_fault_is_counted_once_and_its_intent_is_canceled(shop, fault, step):
    subscription = shop.subscription(due=True, card=NO_FUNDS)
    FAULTS[fault](shop.sandbox, step)

    renew_without_events(shop)

    declined = shop.attempts(subscription).get(state="declined")
    assert declined.resolved
    assert gateway.read_intent(declined.stripe_intent_id) == Canceled(declined.stripe_intent_id)
    assert shop.invoices(subscription).last().retries_used == 0
    assert len(shop.sandbox.events("payment_intent.payment_failed")) == 1


def test_a_lost_reply_is_found_by_id_after_its_key_has_lapsed(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_reply(after="confirm")
    shop.run("renewals")
    assert shop.attempts(subscription).get().state == "unknown"

    shop.jump(days=3)
    renew_without_events(shop)

    assert shop.attempts(subscription).get().state == "paid"
    assert shop.charged(subscription) == [2300, 2300]
    assert len(shop.sandbox.calls("confirm")) == 1


def test_an_unknown_outcome_is_read_before_the_same_key_is_sent_again(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_request(on="confirm")

    renew_without_events(shop)

    steps = ("create", "confirm", "retrieve")
    calls = [call for call in shop.sandbox.calls() if call["operation"] in steps]
    assert [call["operation"] for call in calls] == ["create", "confirm", "retrieve", "confirm"]
    key = f"{shop.settings.key_prefix}:{subscription.public_id}:1:1"
    assert calls[0]["idempotency_key"] == f"{key}:create"
    assert calls[1]["idempotency_key"] == calls[3]["idempotency_key"] == f"{key}:confirm"


def test_the_next_attempt_waits_until_the_last_intent_is_seen_canceled(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.fail(on="confirm", status=500)
    shop.sandbox.fail(on="cancel", status=503, times=None)

    renew_without_events(shop)
    assert [a.state for a in shop.attempts(subscription)] == ["unknown"]

    shop.sandbox.clear_faults()
    shop.run_until_idle()
    assert [a.state for a in shop.attempts(subscription)] == ["abandoned", "paid"]


def test_a_call_that_times_out_and_lands_late_is_charged_once(shop, settings):
    subscription = shop.subscription(due=True)
    settings.PROVIDER_TIMEOUT = 0.5
    gate = shop.sandbox.hold(on="confirm")
    shop.run("renewals")
    shop.let_leases_end()
    shop.run("renewals")
    assert [call["status"] for call in shop.sandbox.calls("confirm")] == [None, 409]

    settings.PROVIDER_TIMEOUT = 20
    gate.release()
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_two_workers_handed_one_subscription_renew_it_once(shop):
    subscription = shop.subscription(due=True)

    racing_for(subscription.customer, *[lambda: renewals.renew(subscription.pk)] * 4)
    shop.run_until_idle()

    subscription.refresh_from_db()
    assert subscription.hold == ""  # a worker that only a constraint stops puts it on hold
    assert shop.invoices(subscription).count() == 2
    assert shop.charged(subscription) == [2300, 2300]
    assert shop.shipments(subscription).count() == 2
    assert len(shop.mails(subscription, "receipt")) == 2


def test_several_crews_share_the_due_rows_without_overlap(shop):
    subscriptions = [shop.subscription() for _ in range(7)] + [shop.subscription(due=True)]

    worked = at_once(*[lambda: shop.run("renewals")] * 3)

    assert sum(worked) == 8
    assert [shop.charged(s) for s in subscriptions] == [[2300, 2300]] * 8


@pytest.mark.parametrize("keys_lapse", [False, True])
@pytest.mark.parametrize("step", ["create", "confirm"])
def test_a_worker_that_stalls_past_its_lease_adds_no_charge_when_it_wakes(shop, step, keys_lapse):
    subscription = shop.subscription(due=True)
    gate = shop.sandbox.hold(on=step, in_transit=True)
    stalled = in_thread(lambda: renewals.renew(subscription.pk))
    gate.wait_for_arrival()

    shop.run_until_idle()
    assert shop.charged(subscription) == [2300, 2300]
    if keys_lapse:
        shop.jump(days=2)
    gate.release()
    stalled.result(30)
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_a_dead_workers_claim_is_taken_up_only_when_its_lease_ends(shop):
    subscription = shop.subscription(due=True)
    assert leases.claim(renewals.claimable(), 10) == [subscription.pk]
    assert shop.run("renewals") == 0

    shop.let_leases_end()

    assert shop.run("renewals") == 1
    assert shop.charged(subscription) == [2300, 2300]


def test_rate_limits_in_mid_batch_make_nobody_past_due(shop):
    subscriptions = [shop.subscription() for _ in range(5)] + [shop.subscription(due=True)]
    shop.sandbox.fail(on="confirm", status=429, times=9)

    shop.run_until_idle()

    assert status().subscriptions["active"] == 6
    assert [shop.charged(s) for s in subscriptions] == [[2300, 2300]] * 6


def test_tries_are_bounded_and_what_runs_out_is_shown_and_can_be_tried_again(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.fail(on="create", status=503, times=None)
    shop.run_until_idle()
    shop.jump(hours=1)
    shop.run("provider")

    attempt = shop.attempts(subscription).get()
    assert attempt.set_aside_at
    assert len(shop.sandbox.calls("create")) == leases.MAX_TRIES
    assert [alert.name for alert in status().alerts] == ["old_unknown_attempts"]

    shop.sandbox.clear_faults()
    leases.start_afresh(attempt)
    shop.run_until_idle()
    assert shop.charged(subscription) == [2300, 2300]


def test_a_card_that_the_provider_does_not_know_goes_to_staff_and_not_to_dunning(shop):
    subscription = shop.subscription(due=True)
    subscription.customer.cards.update(stripe_customer_id="cus_of_another_account")

    shop.run_until_idle()

    subscription.refresh_from_db()
    assert subscription.state == "active"
    assert [alert.name for alert in status().alerts] == ["invoices_set_aside"]
    assert len(shop.sandbox.calls("create")) == 1


def test_settling_again_or_in_the_wrong_order_changes_nothing(shop):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    attempt = shop.attempts(subscription).get()
    intent = attempt.stripe_intent_id

    for outcome in (Declined(intent, "lost_card", True), gateway.read_intent(intent), Canceled("")):
        settle(attempt_id=attempt.pk, outcome=outcome)

    assert Attempt.objects.get(pk=attempt.pk).state == "paid"
    assert LedgerEntry.objects.filter(source=attempt.public_id).count() == 1
    shop.assert_sound()


def test_money_that_is_no_longer_owed_is_recorded_and_goes_to_staff(shop):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    metadata = shop.attempts(subscription).get().params["metadata"]

    shop.sandbox.plant_charge(2300, metadata=metadata)
    shop.jump(minutes=5)
    shop.run_until_idle()

    extra = shop.attempts(subscription).get(surplus=True)
    lines = LedgerEntry.objects.get(source=extra.public_id).lines
    assert dict(lines.values_list("account", "amount")) == {
        "stripe_balance": 2300,
        "unapplied": -2300,
    }
    assert shop.shipments(subscription).count() == 2
    assert [alert.name for alert in status().alerts] == ["surplus_payments"]


def test_the_gateway_refuses_to_call_inside_a_transaction(shop):
    with pytest.raises(TransactionOpenError), transaction.atomic():
        gateway.read_intent("pi_any")

    assert shop.sandbox.calls() == []


def test_a_resolved_attempt_handed_out_again_makes_no_call(shop):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    calls = len(shop.sandbox.calls())

    charging.carry_on(shop.attempts(subscription).get().pk)

    assert len(shop.sandbox.calls()) == calls


def test_an_error_of_stripes_own_on_an_intent_is_not_a_decline():
    error = {"type": "api_error", "message": "An unknown error occurred"}
    intent = {"id": "pi_1", "status": "requires_payment_method", "last_payment_error": error}

    assert gateway.outcome_from(intent) == gateway.Unconfirmed("pi_1")


def test_switching_renewals_off_also_stops_an_attempt_that_has_no_intent_yet(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.fail(on="create", status=503)
    shop.run("renewals")

    shop.configure(renewals_percent=0)
    shop.run_until_idle()
    assert shop.charged(subscription) == [2300]

    shop.configure(renewals_percent=100)
    shop.run_until_idle()
    assert shop.charged(subscription) == [2300, 2300]
