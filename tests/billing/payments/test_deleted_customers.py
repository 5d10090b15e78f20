"""Someone whose customer is deleted in Stripe's dashboard is asked for a card, and can give one."""

import pytest
import stripe

from billing.errors import ProviderUnavailableError
from billing.models import Card
from billing.payments import checkouts
from subscriptions.changes import card_pages
from subscriptions.changes.card_pages import Result
from subscriptions.sales import signups
from tests.factories import OrderFactory


def delete_at_stripe(shop, subscription):
    api = stripe.StripeClient("sk_test_sandbox", base_addresses={"api": shop.sandbox.url})
    api.v1.customers.delete(subscription.card.stripe_customer_id)


@pytest.fixture(params=["events heard", "events not heard"])
def delete(shop, request):
    def delete(subscription):
        delete_at_stripe(shop, subscription)
        if request.param == "events heard":
            shop.catch_up()

    return delete


def due_with_customer_deleted(shop):
    subscription = shop.subscription(due=True)
    delete_at_stripe(shop, subscription)
    return subscription


def run_renewals_twice(shop):
    """With no sweep, so no event is heard."""
    for _ in range(2):
        shop.let_leases_end()
        shop.run("renewals")


def test_they_give_a_new_card_and_it_renews(shop, delete):
    subscription = shop.subscription()
    delete(subscription)

    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == "saved"
    assert card_pages.ask(subscription.pk) == Result.SAVED
    shop.renew(subscription)

    assert shop.charged(subscription) == [2300, 2300]
    assert [card.detached for card in Card.objects.order_by("id")] == [True, False]
    shop.assert_sound()


def test_they_pay_an_unpaid_box(shop, delete):
    subscription = shop.past_due()
    delete(subscription)

    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == "paid"
    assert card_pages.ask(subscription.pk) == Result.PAID
    shop.renew(subscription)

    assert shop.charged(subscription) == [2300] * 3
    shop.assert_sound()


@pytest.mark.parametrize("result", ["saved", "paid"])
def test_a_page_from_before_the_deletion_is_replaced(shop, delete, result):
    subscription = shop.past_due() if result == "paid" else shop.subscription()
    old_page = shop.card_page(subscription)
    delete(subscription)

    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == result
    assert shop.sandbox.pay_checkout(old_page) == "expired"


def test_they_sign_up_again_while_signed_in(shop, delete):
    first = shop.subscription()
    delete(first)
    signup = signups.freeze(OrderFactory(), key="again", customer=first.customer)

    assert shop.sandbox.pay_checkout(signups.checkout_url(signup)) == "paid"
    checkouts.read(signup.checkouts.get())

    assert first.customer.subscriptions.filter(state="active", card__detached=False).exists()
    assert first.customer.subscriptions.count() == 2


def test_their_renewal_asks_for_a_card_though_no_event_is_heard(shop):
    subscription = due_with_customer_deleted(shop)

    run_renewals_twice(shop)

    subscription.refresh_from_db()
    assert (subscription.state, subscription.open_invoice.set_aside_at) == ("past_due", None)
    shop.run_until_idle()
    [email] = shop.mails(subscription, "needs you")
    assert "the saved card can no longer be used" in " ".join(email.body.split())
    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == "paid"
    shop.catch_up()
    shop.assert_sound()


def test_a_deletion_between_creating_and_confirming_asks_for_a_card_too(shop):
    subscription = shop.subscription(due=True)
    shop.sandbox.drop_request(on="confirm")
    shop.run("renewals")
    delete_at_stripe(shop, subscription)

    run_renewals_twice(shop)

    subscription.refresh_from_db()
    assert (subscription.state, subscription.open_invoice.set_aside_at) == ("past_due", None)


def test_an_outage_while_we_ask_about_the_customer_only_delays_it(shop):
    subscription = due_with_customer_deleted(shop)
    shop.sandbox.fail(status=503, on="customers.retrieve")

    shop.run("renewals")
    subscription.refresh_from_db()
    assert subscription.state == "active"
    run_renewals_twice(shop)

    subscription.refresh_from_db()
    assert subscription.state == "past_due"


def test_the_key_of_another_account_blames_no_card(shop):
    subscription = shop.subscription(due=True)
    Card.objects.update(stripe_customer_id="cus_of_another_account")

    run_renewals_twice(shop)

    subscription.refresh_from_db()
    assert (subscription.state, subscription.card.usable) == ("active", True)
    assert "No such customer" in subscription.open_invoice.last_error
    assert subscription.open_invoice.set_aside_at
    with pytest.raises(ProviderUnavailableError):
        shop.card_page(subscription)
