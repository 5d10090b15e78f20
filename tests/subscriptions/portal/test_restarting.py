"""Restart is used once, whichever device it is pressed on."""

import pytest

from subscriptions.lifecycle import ending
from subscriptions.models import Signup, Subscription
from subscriptions.portal.buying.prefill import restart_path
from tests.racing import in_thread
from tests.shop import STAFF
from tests.subscriptions.customers.test_known_buyers import ADA, pay_and_return
from tests.subscriptions.portal.account_holder import home_of
from tests.subscriptions.portal.visitor import HOUSE, visit

WARNING = "This would be another subscription"


def end(subscription):
    ending.end_now(subscription_id=subscription.pk, actor=STAFF, note="Sample")
    return Subscription.objects.get(pk=subscription.pk)


@pytest.fixture
def ended(shop):
    return end(shop.subscription(email=ADA))


def restarts(page):
    return [link["href"] for link in page.controls.links if link["text"] == "Restart"]


def test_restart_goes_once_it_is_used_even_for_another_coffee(shop, ended):
    other = end(shop.subscription(email=ADA))
    form = home_of(shop, ended).open(restart_path(ended))
    form = form.press("Remove House Blend").press("Add", {"add": "GUJI-340"})

    pay_and_return(shop, form.press("Review your order"))

    assert restarts(home_of(shop, ended)) == [restart_path(other)]


def test_another_device_is_warned_and_can_still_have_two_on_purpose(shop, ended):
    first = visit(restart_path(ended)).review()
    assert WARNING not in first.text
    pay_and_return(shop, first)

    second = visit(restart_path(ended)).review()

    assert WARNING in second.text
    pay_and_return(shop, second)
    assert Subscription.objects.running().count() == 2


def test_a_review_drawn_before_the_other_device_paid_opens_no_checkout(shop, ended):
    phone, laptop = (visit(restart_path(ended)).review() for _ in range(2))
    shop.sandbox.pay_checkout(phone.pay().stripe_url)  # and no word of it has reached us

    page = laptop.pay()

    assert WARNING in page.text
    assert "accept_terms" not in page.values
    assert Subscription.objects.running().count() == 1
    assert page.pay().stripe_url


def test_only_one_of_two_devices_checkouts_can_be_paid(shop, ended):
    phone, laptop = (visit(restart_path(ended)).review() for _ in range(2))
    first = phone.pay().stripe_url
    turned_back = f"/checkout/return/{Signup.objects.latest('id').public_id}/"

    pay_and_return(shop, laptop)

    assert shop.sandbox.pay_checkout(first) == "expired"
    assert "just been restarted" in phone.open(turned_back).press("Continue to payment").text


def test_two_devices_that_press_pay_together_get_one_checkout(shop, ended):
    phone, laptop, tablet = (visit(restart_path(ended)).review() for _ in range(3))
    tablet.pay()
    gate = shop.sandbox.hold("checkout.expire", in_transit=True)
    slow = in_thread(phone.pay)
    gate.wait_for_arrival()
    quick = laptop.pay()
    gate.release()

    for page in (slow.result(30), quick):
        shop.sandbox.pay_checkout(page.stripe_url)
    shop.catch_up()

    assert Subscription.objects.running().count() == 1


def test_a_friend_who_uses_the_link_learns_nothing_and_uses_nothing_up(shop, ended):
    friend = {"email": "bob@example.com"}
    pay_and_return(shop, visit(restart_path(ended)).review(friend))
    assert restarts(home_of(shop, ended)) == [restart_path(ended)]

    pay_and_return(shop, visit(restart_path(ended)).review())

    assert WARNING not in visit(restart_path(ended)).review(friend).text
    assert restarts(home_of(shop, ended)) == []


def test_an_old_link_restarts_the_last_subscription_once_that_has_ended_too(shop, ended):
    pay_and_return(shop, visit(restart_path(ended)).review())
    second = end(Subscription.objects.latest("id"))
    assert restarts(home_of(shop, ended)) == [restart_path(second)]

    review = visit(restart_path(ended)).review()
    pay_and_return(shop, review)

    assert WARNING not in review.text
    assert restarts(home_of(shop, ended)) == []


def test_a_signed_in_buyer_is_warned_of_a_coffee_that_they_already_get(shop):
    home = home_of(shop, shop.subscription(email=ADA))

    assert WARNING in home.open(HOUSE).press("Review your order").text
    assert WARNING not in home.open("/checkout/?sku=GUJI-340").press("Review your order").text
