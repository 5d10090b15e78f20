"""Hosted pages open on accounts and hosts that are not as tidy as a new sandbox."""

import pytest

from billing.ops import clock
from subscriptions.changes import card_pages
from subscriptions.sales import signups
from tests.factories import OrderFactory


def signup_page(shop):
    return signups.checkout_url(signups.freeze(OrderFactory(), key="first"))


def set_host_clock(shop, *, minutes_fast):
    shop.sandbox.set_clock(clock.offset().total_seconds() - minutes_fast * 60)


def test_with_managed_payments_on_a_buyer_signs_up_and_gives_a_new_card(shop):
    shop.sandbox.set_account(managed_payments=True)
    subscription = shop.subscription()

    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == "saved"
    assert card_pages.ask(subscription.pk) == card_pages.Result.SAVED
    shop.renew(subscription)

    assert shop.charged(subscription) == [2300, 2300]


def test_with_managed_payments_on_an_unpaid_box_can_be_paid(shop):
    subscription = shop.past_due()
    shop.sandbox.set_account(managed_payments=True)

    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == "paid"

    assert card_pages.ask(subscription.pk) == card_pages.Result.PAID


@pytest.mark.parametrize("minutes_fast", [-1.5, -10, 10])
def test_pages_open_when_the_hosts_clock_is_wrong(shop, minutes_fast):
    subscription = shop.subscription()
    set_host_clock(shop, minutes_fast=minutes_fast)

    assert shop.sandbox.pay_checkout(signup_page(shop)) == "paid"
    assert shop.sandbox.pay_checkout(shop.card_page(subscription)) == "saved"


@pytest.mark.parametrize("minutes_fast", [-10, 0, 10])
@pytest.mark.parametrize(("minutes", "result"), [(29, "paid"), (33, "expired")])
def test_a_pay_now_page_lasts_half_an_hour_whatever_the_hosts_clock(
    shop, minutes_fast, minutes, result
):
    subscription = shop.past_due()
    set_host_clock(shop, minutes_fast=minutes_fast)
    page = shop.card_page(subscription)

    shop.jump(minutes=minutes)
    set_host_clock(shop, minutes_fast=minutes_fast)
    shop.run_until_idle()

    assert shop.sandbox.pay_checkout(page) == result


def test_with_no_worker_running_a_page_still_ends_within_the_hour(shop):
    page = signup_page(shop)

    shop.jump(minutes=61)

    assert shop.sandbox.pay_checkout(page) == "expired"


def test_an_abandoned_page_is_read_four_times_and_then_expired(shop):
    signup_page(shop)

    for _ in range(31):
        shop.jump(minutes=1)
        shop.run("provider")

    assert len(shop.sandbox.calls("checkout.retrieve")) <= 4
    assert len(shop.sandbox.calls("checkout.expire")) == 1
