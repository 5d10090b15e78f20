import pytest

from billing.errors import AlreadyPaidError, PaymentError, StillCheckingError
from billing.payments import collection, pay_now
from subscriptions.lifecycle import ending
from tests.racing import at_once, racing_for
from tests.shop import CUSTOMER, GOOD, NO_FUNDS, STAFF


def open_page(shop, subscription):
    return pay_now.checkout_url(
        invoice_id=shop.invoices(subscription).last().pk,
        success_url="http://testserver/done",
        cancel_url="http://testserver/back",
    )


def test_paying_on_the_hosted_page_recovers_the_subscription_and_keeps_the_card(shop):
    subscription = shop.past_due()
    old_card = subscription.card

    assert shop.sandbox.pay_checkout(open_page(shop, subscription)) == "paid"
    shop.jump(minutes=3)
    shop.run_until_idle()

    subscription.refresh_from_db()
    assert subscription.state == "active"
    assert subscription.card != old_card
    with pytest.raises(AlreadyPaidError):
        open_page(shop, subscription)
    shop.assert_sound()


def test_a_double_click_opens_one_page(shop):
    subscription = shop.past_due()
    shop.sandbox.set_latency(0.3, on="checkout.create")

    first, second = racing_for(subscription.customer, *[lambda: open_page(shop, subscription)] * 2)

    assert first == second
    assert shop.attempts(subscription).filter(kind="checkout").count() == 1


@pytest.mark.parametrize("round_", range(4))
def test_paying_by_link_as_the_scheduled_retry_runs_is_one_charge(shop, round_):
    subscription = shop.past_due()
    shop.set_card(subscription, GOOD)
    shop.jump(days=1)
    shop.run("provider")

    def pay_by_link():
        try:
            shop.sandbox.pay_checkout(open_page(shop, subscription))
        except PaymentError as refusal:
            assert refusal.code in ("paid", "checking", "not_charged")

    shop.sandbox.set_latency(0.02 * round_, on="checkout.expire")
    at_once(pay_by_link, lambda: shop.run("renewals"))
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_a_page_that_is_paid_just_before_the_retry_stops_the_retry(shop):
    subscription = shop.past_due()
    shop.set_card(subscription, GOOD)
    shop.sandbox.pay_checkout(open_page(shop, subscription))
    collection.retry_now(invoice_id=subscription.open_invoice_id, attempts_seen=2, actor=STAFF)

    shop.run_until_idle()

    assert [(a.kind, a.state) for a in shop.attempts(subscription)][1:] == [("checkout", "paid")]
    assert shop.charged(subscription) == [2300, 2300]


def test_a_decline_on_the_page_then_a_staff_retry_then_the_page_again_is_one_charge(shop):
    subscription = shop.past_due()
    page = open_page(shop, subscription)
    assert shop.sandbox.pay_checkout(page, NO_FUNDS) == "declined"
    shop.jump(minutes=3)
    shop.run_until_idle()
    assert shop.attempts(subscription).last().state == "unknown"

    shop.set_card(subscription, GOOD)
    collection.retry_now(invoice_id=subscription.open_invoice_id, attempts_seen=2, actor=STAFF)
    shop.run_until_idle()

    assert shop.sandbox.pay_checkout(page) == "expired"
    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_no_page_opens_while_a_charge_is_unknown(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_reply(after="confirm")
    shop.run("renewals")

    with pytest.raises(StillCheckingError):
        open_page(shop, subscription)

    assert len(shop.sandbox.calls("checkout.create")) == 1


def test_cancelling_expires_the_open_page_before_the_invoice_is_voided(shop):
    subscription = shop.past_due()
    page = open_page(shop, subscription)

    ending.cancel(subscription_id=subscription.pk, actor=CUSTOMER)
    assert shop.invoices(subscription).last().state == "open"
    shop.run_until_idle()

    assert shop.sandbox.pay_checkout(page) == "expired"
    subscription.refresh_from_db()
    assert subscription.state == "expired"
    shop.assert_sound()


def test_an_unused_page_lapses_without_using_a_retry(shop):
    subscription = shop.past_due()
    open_page(shop, subscription)

    shop.jump(minutes=40)
    shop.run_until_idle()

    assert shop.attempts(subscription).last().state == "abandoned"
    assert shop.invoices(subscription).last().retries_used == 0


def test_a_payment_for_a_page_that_we_saw_expired_is_still_recorded(shop):
    subscription = shop.past_due()
    open_page(shop, subscription)
    shop.jump(minutes=40)
    shop.run_until_idle()
    checkout = shop.attempts(subscription).last().checkout

    shop.sandbox.plant_charge(2300, metadata=checkout.params["metadata"])
    shop.set_card(subscription, GOOD)
    shop.jump(minutes=5)
    shop.live(1)

    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()
