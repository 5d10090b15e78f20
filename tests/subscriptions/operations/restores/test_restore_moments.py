"""Backups taken at awkward moments, and customers who act before the workers have caught up."""

from datetime import date

from billing.models import Restore
from billing.safeguards import sweep, switches
from subscriptions import changes
from subscriptions.lifecycle import ending
from subscriptions.models import Subscription
from subscriptions.operations.restores import recovery
from subscriptions.sales import signups
from tests.factories import OrderFactory
from tests.racing import in_thread
from tests.shop import CUSTOMER, GOOD, STAFF


def weekly(shop):
    subscription = shop.subscription(cadence="1 week")
    shop.jump_to(date(2027, 1, 18))
    shop.run_until_idle()
    return subscription


def test_a_payment_page_that_the_dump_forgot_is_expired_before_a_retry(shop, back_up):
    subscription = shop.past_due()
    restore = back_up()
    page = shop.card_page(subscription)
    restore()
    shop.run_until_idle()
    shop.set_card(subscription, GOOD)
    shop.change(subscription, changes.UseCard(card=subscription.card.public_id))
    shop.run_until_idle()
    shop.sandbox.pay_checkout(page)
    assert shop.charged(subscription) == [2300, 2300]


def test_a_dump_from_the_middle_of_a_restore_is_mended_from_the_start(shop, back_up):
    subscription = weekly(shop)
    first = back_up()
    shop.jump_to(date(2027, 1, 22))
    shop.run_until_idle()
    first()
    sweep.read_batch(1)
    while not Restore.objects.filter(payments__state="adopted").exists():
        recovery.take_turn(Restore.objects.get().pk)
    second = back_up()
    shop.run_until_idle()
    switches.set_renewals(percent=100, actor=STAFF)
    shop.jump_to(date(2027, 1, 29))
    shop.run_until_idle()
    assert shop.charged(subscription) == [2300] * 3
    shop.jump_to(date(2027, 2, 2))
    second()
    shop.run_until_idle()
    switches.set_renewals(percent=100, actor=STAFF)
    shop.run_until_idle()
    assert (shop.charged(subscription), shop.sandbox.duplicate_holds()) == ([2300] * 3, 0)


def test_a_box_that_was_being_charged_in_the_dump_is_not_released_again(shop, back_up):
    subscription = shop.subscription(due=True)
    shop.run("calendar")
    shop.sandbox.fail(on="confirm", status=503)
    shop.run("renewals")
    restore = back_up()
    shop.run_until_idle()
    shop.jump(days=7)
    shop.run_until_idle()
    assert shop.shipments(subscription).last().state == "released"
    restore()
    shop.run_until_idle()
    shop.jump(days=7)
    shop.run_until_idle()
    box = shop.shipments(subscription).last()
    assert (box.state, box.problem) == ("held", "may_have_shipped")


def test_a_webhook_that_beats_the_sweep_does_not_release_a_box_again(shop, back_up, client):
    subscription, other = shop.crowd(2)
    shop.run("calendar")
    shop.change(other, changes.Skip(renews_on=other.renews_on))
    shop.sandbox.fail(on="create", status=503)
    shop.run("renewals")
    restore = back_up()
    shop.run_until_idle()
    paid = shop.sandbox.events("payment_intent.succeeded")[-1]
    shop.subscription()  # So that the restore is noticed.
    shop.jump(days=3)
    shop.run_until_idle()
    assert shop.shipments(subscription).last().state == "released"
    restore()
    shop.deliver(client, paid)
    shop.sandbox.fail(on="events.list", status=503)
    shop.run("provider")
    shop.run_until_idle()
    assert Restore.objects.get().stage == "done"
    assert shop.shipments(subscription).last().problem == "may_have_shipped"


def test_adoption_keeps_a_pause(shop, back_up):
    subscription = weekly(shop)
    restore = back_up()
    shop.jump_to(date(2027, 1, 22))
    shop.run_until_idle()
    shop.jump_to(date(2027, 1, 25))
    restore()
    shop.change(subscription, changes.Pause())
    shop.run_until_idle()
    switches.set_renewals(percent=100, actor=STAFF)
    shop.jump_to(date(2027, 1, 29))
    shop.run_until_idle()
    assert shop.charged(subscription) == [2300, 2300]


def test_a_cancellation_before_adoption_loses_no_paid_box(shop, back_up):
    subscription = weekly(shop)
    restore = back_up()
    shop.jump_to(date(2027, 1, 22))
    shop.run_until_idle()
    shop.jump_to(date(2027, 1, 23))
    restore()
    ending.cancel(subscription_id=subscription.pk, actor=CUSTOMER)
    shop.run_until_idle()
    assert shop.shipments(subscription).count() == 2


def test_an_adopted_box_does_not_displace_the_next_renewal(shop, back_up):
    subscription = weekly(shop)
    restore = back_up()
    shop.jump_to(date(2027, 1, 22))
    shop.run_until_idle()
    shop.jump_to(date(2027, 1, 28))
    restore()
    shop.run_until_idle()
    switches.set_renewals(percent=100, actor=STAFF)
    shop.jump_to(date(2027, 1, 29))
    shop.run_until_idle()
    assert shop.renewal_dates(subscription) == [date(2027, 1, 22), date(2027, 1, 29)]


def test_a_signup_whose_page_was_being_made_is_adopted(shop, back_up):
    shop.subscription()
    shop.run_until_idle()
    signup = signups.freeze(OrderFactory(), key="mid")
    gate = shop.sandbox.hold(on="checkout.create")
    page = in_thread(lambda: signups.checkout_url(signup))
    gate.wait_for_arrival()
    restore = back_up()
    gate.release()
    assert shop.sandbox.pay_checkout(page.result(30)) == "paid"
    shop.jump(hours=1)
    restore()
    shop.run_until_idle()
    assert Subscription.objects.filter(public_id=signup.reserved_id).exists()


def test_a_try_that_was_asked_for_in_the_dump_is_not_made(shop, back_up):
    subscription = shop.past_due()
    shop.change(subscription, changes.UseCard(card=subscription.card.public_id))
    restore = back_up()
    shop.run_until_idle()  # Declined again.
    ending.cancel(subscription_id=subscription.pk, actor=CUSTOMER)
    shop.set_card(subscription, GOOD)
    shop.jump(days=7)
    restore()
    shop.run_until_idle()
    assert shop.settings.renewals_percent == 0
    assert shop.charged(subscription) == [2300]
