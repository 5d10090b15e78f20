"""Store credit reaches the person whom it was given to, though a guest can use anyone's email."""

from django.urls import reverse

from fulfillment.parcels import refunding
from subscriptions import changes
from subscriptions.lifecycle import ending
from tests.factories import AddressFactory, InvoiceFactory, SubscriptionFactory
from tests.shop import GOOD, STAFF
from tests.subscriptions.admin.browsing import act, text

ELSEWHERE = AddressFactory(name="Ben Sample", address1="9 Other Street")


def refund_as_credit(shop, subscription, amount=1500):
    terms = {"why": "requested", "cancel_parcels": False, "refunds_seen": 0, "as_credit": True}
    invoice = shop.invoices(subscription).last()
    refunding.refund(invoice_id=invoice.pk, amount=amount, actor=STAFF, reason="Sample", **terms)
    shop.run_until_idle()
    return shop.mails(subscription, "refund")[-1].body


def former_customer():
    first = SubscriptionFactory()
    ending.end_now(subscription_id=first.pk, actor=STAFF, note="Sample")
    return first


def test_a_former_customer_who_returns_as_a_guest_uses_the_credit_that_staff_give(
    shop, owner_client
):
    again = SubscriptionFactory(customer=former_customer().customer)

    page = act(owner_client, again.customer, "give-credit", amount="15", reason="Sample")
    shop.renew(again)

    assert "goes towards their next renewal" in text(page)
    assert shop.charged(again) == [2300, 800]
    shop.assert_sound()


def test_credit_for_an_ended_subscription_goes_to_the_new_one_at_its_address(shop):
    first = former_customer()
    again = SubscriptionFactory(customer=first.customer)

    letter = refund_as_credit(shop, first)
    shop.renew(again)

    assert "It goes towards your next renewal" in letter
    assert shop.charged(again) == [2300, 800]


def test_a_stranger_who_used_the_email_first_gets_none_of_it(shop):
    strangers = SubscriptionFactory(address=ELSEWHERE, cadence="2 weeks")
    own = SubscriptionFactory(customer=strangers.customer)

    refund_as_credit(shop, own)
    shop.renew(strangers)
    shop.change(own, changes.Cancel())
    shop.renew(strangers)
    shop.change(own, changes.UndoCancel())
    shop.renew(own)

    assert (shop.charged(strangers), shop.charged(own)) == ([2300] * 3, [2300, 800])
    shop.assert_sound()


def test_credit_that_no_renewal_takes_says_so_and_can_be_claimed(shop, client):
    first = former_customer()
    letter = refund_as_credit(shop, first)
    again = SubscriptionFactory(customer=first.customer)
    shop.sign_in(client, again)

    assert "next" not in letter and "Sign in to put it towards" in letter
    assert "You have $15.00 of store credit. This subscription" in text(client.get("/account/"))
    page = client.post(reverse("account-use-credit", args=[again.public_id]), follow=True)
    shop.renew(again)

    assert "We will charge $8.00" in text(page)
    assert shop.charged(again) == [2300, 800]


def test_a_dropped_box_gives_its_credit_back_to_the_same_subscription(shop):
    again = SubscriptionFactory(customer=former_customer().customer)
    refund_as_credit(shop, again)
    unpaid = InvoiceFactory(subscription=again, declined=True)

    ending.skip(subscription_id=again.pk, renews_on=unpaid.cycle.starts_on, actor=STAFF)
    shop.set_card(again, GOOD)
    shop.renew(again)

    assert shop.charged(again) == [2300, 800]
