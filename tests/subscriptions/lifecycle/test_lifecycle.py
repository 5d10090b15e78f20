from datetime import date, timedelta

import pytest
from django.db import DatabaseError
from django_fsm import TransitionNotAllowed

from billing.ops.models import AuditEntry
from subscriptions.lifecycle import ending
from subscriptions.lifecycle.ending import Skip
from subscriptions.models import Subscription
from tests.racing import racing_for
from tests.shop import CUSTOMER, GOOD, NO_FUNDS, STAFF


def history(subscription):
    entries = AuditEntry.objects.filter(subject=subscription.public_id, action="state_changed")
    subscription.refresh_from_db()
    states = [entry.details["target"] for entry in entries.order_by("id")]
    assert states[-1] == subscription.state
    assert all(entry.reason and entry.actor_kind for entry in entries)
    return states


def cancel(subscription):
    ending.cancel(subscription_id=subscription.pk, actor=CUSTOMER)


def skip(subscription, day):
    return ending.skip(subscription_id=subscription.pk, renews_on=day, actor=CUSTOMER)


def test_the_machine_has_exactly_the_transitions_of_the_rules(db):
    moves = {(str(t.source), str(t.target)) for t in Subscription().get_all_state_transitions()}

    assert moves == {
        ("active", "past_due"),
        ("past_due", "active"),
        ("past_due", "expired"),
        ("active", "canceled_pending"),
        ("past_due", "canceled_pending"),
        ("canceled_pending", "active"),
        ("canceled_pending", "expired"),
        ("active", "expired"),
    }


def test_the_state_is_protected_and_expired_is_final(shop):
    subscription = shop.subscription()
    with pytest.raises(AttributeError):
        subscription.state = "expired"
    ending.end_now(subscription_id=subscription.pk, actor=STAFF, note="Moved abroad")
    subscription.refresh_from_db()

    with pytest.raises(TransitionNotAllowed):
        subscription.reinstate(STAFF, "")
    with pytest.raises(DatabaseError):
        Subscription.objects.update(state="active")
    assert not ending.undo_cancel(subscription_id=subscription.pk, actor=CUSTOMER)


def test_ending_now_records_who_and_why_and_the_paid_box_still_goes(shop):
    subscription = shop.subscription()

    ending.end_now(subscription_id=subscription.pk, actor=STAFF, note="Moved abroad")
    shop.live(3)

    entry = AuditEntry.objects.filter(action="state_changed").latest("id")
    assert (entry.actor, entry.reason) == (STAFF.name, "Ended by staff: Moved abroad")
    assert shop.settings.date_of(entry.at) == date(2027, 1, 15)
    assert shop.shipments(subscription).get().state == "released"


def test_a_canceled_subscription_runs_to_the_end_of_its_paid_period(shop):
    subscription = shop.subscription(cadence="1 week")
    racing_for(subscription.customer, *[lambda: cancel(subscription)] * 2)

    shop.live(6)
    assert history(subscription) == ["active", "canceled_pending"]
    shop.live(1)
    assert history(subscription) == ["active", "canceled_pending", "expired"]
    assert shop.charged(subscription) == [2300]


def test_a_withdrawn_cancellation_renews_as_before(shop):
    subscription = shop.subscription(cadence="1 week")
    cancel(subscription)

    assert ending.undo_cancel(subscription_id=subscription.pk, actor=CUSTOMER)
    shop.live(7)

    assert history(subscription) == ["active", "canceled_pending", "active"]
    assert shop.charged(subscription) == [2300, 2300]


def test_cancelling_with_nothing_paid_for_ends_at_once(shop):
    subscription = shop.subscription(due=True)

    cancel(subscription)
    shop.run_until_idle()

    assert history(subscription) == ["active", "expired"]
    assert shop.charged(subscription) == [2300]


def test_cancelling_while_past_due_sends_no_further_attempt(shop):
    subscription = shop.past_due()
    shop.set_card(subscription, GOOD)

    cancel(subscription)
    shop.live(4)

    assert history(subscription) == ["active", "past_due", "expired"]
    assert len(shop.sandbox.calls("confirm")) == 1
    shop.assert_sound()


def test_a_cancellation_during_a_charge_that_succeeds_stands_and_the_box_ships(shop):
    subscription = shop.subscription(due=True, cadence="1 week")

    shop.while_confirm_is_in_flight(lambda: cancel(subscription))
    assert history(subscription) == ["active", "canceled_pending"]
    shop.live(8)

    assert history(subscription)[-1] == "expired"
    assert shop.charged(subscription) == [2300, 2300]
    assert [s.state for s in shop.shipments(subscription)] == ["released"] * 2
    shop.assert_sound()


def test_a_cancellation_during_a_charge_that_fails_voids_it_with_no_dunning(shop):
    subscription = shop.subscription(due=True, card=NO_FUNDS)

    shop.while_confirm_is_in_flight(lambda: cancel(subscription))

    assert history(subscription) == ["active", "canceled_pending", "expired"]
    assert shop.mails(subscription, "needs you") == []
    shop.assert_sound()


@pytest.mark.parametrize("step", ["create", "confirm"])
def test_a_cancellation_stops_a_charge_that_never_reached_the_provider(shop, step):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_request(on=step)
    shop.run("renewals")

    cancel(subscription)
    shop.run_until_idle()

    assert history(subscription)[-1] == "expired"
    assert shop.charged(subscription) == [2300]
    shop.assert_sound()


def test_a_cancellation_withdrawn_while_its_attempt_is_unknown_is_charged_once(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_request(on="confirm")
    shop.run("renewals")

    cancel(subscription)
    assert ending.undo_cancel(subscription_id=subscription.pk, actor=CUSTOMER)
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_skipping_twice_from_one_page_skips_one_box(shop):
    subscription = shop.subscription()

    racing_for(subscription.customer, *[lambda: skip(subscription, date(2027, 2, 15))] * 2)

    subscription.refresh_from_db()
    assert subscription.renews_on == date(2027, 3, 15)


def test_weekly_declined_on_day_0_and_skipped_on_day_10_is_next_charged_on_day_14(shop):
    subscription = shop.past_due(cadence="1 week")
    day_zero = shop.today()
    shop.live(10)

    assert skip(subscription, day_zero) == Skip.DONE
    shop.set_card(subscription, GOOD)
    shop.live(3)
    assert shop.charged(subscription) == [2300]
    shop.live(1)

    assert subscription.cycles.last().starts_on == day_zero + timedelta(days=14)
    assert shop.charged(subscription) == [2300, 2300]
    assert history(subscription) == ["active", "past_due", "active"]


@pytest.mark.parametrize(
    ("card", "charged", "renews_on"),
    [(GOOD, [2300, 2300], date(2027, 4, 15)), (NO_FUNDS, [2300], date(2027, 3, 15))],
)
def test_a_skip_during_a_charge_skips_exactly_one_box(shop, card, charged, renews_on):
    subscription = shop.subscription(due=True, card=card)

    result = shop.while_confirm_is_in_flight(lambda: skip(subscription, date(2027, 2, 15)))

    assert result == Skip.PENDING
    assert history(subscription) == ["active"]
    assert (shop.charged(subscription), subscription.renews_on) == (charged, renews_on)
    shop.assert_sound()


def test_skipping_an_overdue_box_does_not_leave_another_one_due(shop):
    subscription = shop.subscription(cadence="1 week")
    shop.jump_to(subscription.renews_on + timedelta(days=9))

    assert skip(subscription, subscription.renews_on) == Skip.DONE
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300]


def test_withdrawing_a_cancellation_does_not_withdraw_an_earlier_skip(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_request(on="confirm")
    shop.run("renewals")

    assert skip(subscription, subscription.renews_on) == Skip.PENDING
    cancel(subscription)
    assert ending.undo_cancel(subscription_id=subscription.pk, actor=CUSTOMER)
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300]
    assert history(subscription)[-1] == "active"


def test_a_cancellation_does_not_wait_for_staff_when_its_attempt_was_set_aside(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.fail(on="create", status=503, times=None)
    shop.run_until_idle()

    cancel(subscription)
    shop.run_until_idle()

    assert history(subscription)[-1] == "expired"


def test_the_welcome_promises_no_next_charge_to_someone_who_has_canceled(shop):
    subscription = shop.subscription()

    cancel(subscription)
    shop.run("outbox")

    assert "next charge" not in shop.mails(subscription, "welcome")[0].body
