"""Stripe shows a customer's address on its pages and receipts, so it hears of each change."""

import re

import stripe
from django.conf import settings
from django.core import mail

from billing.gateway import customers
from billing.models import Card, CustomerUpdate
from billing.payments import checkouts
from subscriptions.customers import email_change
from subscriptions.sales import signups
from tests.factories import OrderFactory
from tests.racing import in_thread
from tests.shop import STAFF
from tests.waiting import eventually


def emails_at_stripe():
    api = stripe.StripeClient(
        settings.PROVIDER_KEY, base_addresses={"api": settings.PROVIDER_API_BASE}
    )
    ids = Card.objects.order_by("id").values_list("stripe_customer_id", flat=True)
    return [api.v1.customers.retrieve(each).to_dict().get("email") for each in ids]


def move(customer, email):
    assert email_change.set_by_staff(customer, email, actor=STAFF, reason="Sample reason")


def test_a_customers_change_reaches_each_of_their_stripe_customers_and_no_other(shop):
    mine = [shop.subscription(email="old@example.com") for _ in range(3)]
    shop.subscription(email="other@example.com")
    customers.delete(mine[2].card.stripe_customer_id)
    email_change.begin(mine[0].customer, "new@example.com")
    code = re.search(r"^\s*([A-Z0-9][A-Z0-9 -]{5,})\s*$", mail.outbox[-1].body, re.MULTILINE)[1]

    email_change.confirm(mine[0].customer, code)
    shop.run_until_idle()

    assert emails_at_stripe() == ["new@example.com", "new@example.com", None, "other@example.com"]
    assert not CustomerUpdate.objects.filter(sent_at=None).exists()


def test_the_latest_address_wins_when_an_earlier_one_is_slow(shop):
    customer = shop.subscription().customer
    shop.run_until_idle()
    move(customer, "first@example.com")
    gate = shop.sandbox.hold(on="customers.update")
    slow = in_thread(lambda: shop.run("provider"))
    gate.wait_for_arrival()
    move(customer, "second@example.com")
    eventually(lambda: emails_at_stripe() == ["second@example.com"], seconds=30)
    gate.release()
    slow.result(30)
    shop.run_until_idle()

    assert emails_at_stripe() == ["second@example.com"]


def test_an_address_that_stripe_quotes_in_a_refusal_is_not_kept(shop):
    refusal = customers.set_email(shop.subscription().card.stripe_customer_id, "ada@nowhere")

    assert str(refusal).endswith("Invalid email address: [address]")


def test_a_page_that_was_open_during_the_change_ends_with_the_new_address(shop):
    customer = shop.subscription(email="old@example.com").customer
    signup = signups.freeze(OrderFactory(email="old@example.com"), key="open")
    page = signups.checkout_url(signup)
    move(customer, "new@example.com")
    shop.run("provider")

    shop.sandbox.pay_checkout(page)
    checkouts.read(signup.checkouts.get())
    shop.run_until_idle()

    assert emails_at_stripe() == ["new@example.com"] * 2
