"""Personal details that nothing needs any more are deleted, by the hourly housekeeping."""

from billing.gateway import customers
from billing.invoicing import credits
from billing.models import Card, Checkout, Customer, Restore
from billing.ops import clock
from config.worker import housekeeping
from subscriptions.models import Signup
from subscriptions.sales import gifts, signups
from tests.factories import OrderFactory
from tests.shop import CUSTOMER, NO_FUNDS, STAFF
from tests.subscriptions.staff.privacy.marks import Person, columns_with, leave


def abandon(shop, order, key):
    shop.sandbox.pay_checkout(signups.checkout_url(signups.freeze(order, key=key)), NO_FUNDS)


def test_unpaid_signups_go_after_35_days_with_all_that_names_them(shop, back_up):
    guest, friend, payer = Person("guest"), Person("friend"), Person("payer")
    paid = shop.subscription(**payer.order, cadence="2 months")
    abandon(shop, OrderFactory(**guest.order), "declined")
    abandon(shop, guest.gift_order(friend, asks=False), "gift")
    signups.freeze(OrderFactory(**guest.order), key="never sent to pay")
    shop.catch_up(hours=2)
    shop.catch_up(days=34)
    housekeeping.run()
    assert {"subscriptions_signup.email", "djstripe_event.data"} <= columns_with(guest)
    of_the_payer = columns_with(payer)

    shop.catch_up(days=1)
    housekeeping.run()

    assert columns_with(guest, friend) == set()
    assert (Signup.objects.get(), Checkout.objects.count()) == (paid.signup, 1)
    assert columns_with(payer) == of_the_payer
    back_up()()
    shop.catch_up()
    assert not Restore.objects.exists()
    shop.assert_sound()


def test_a_signup_stays_until_the_sweep_has_read_past_it_and_its_page_is_seen_expired(shop):
    shop.run_until_idle()
    abandon(shop, OrderFactory(), "expired")
    shop.catch_up(hours=2)
    page = signups.checkout_url(signups.freeze(OrderFactory(), key="paid, and not yet heard of"))
    shop.sandbox.pay_checkout(page)
    shop.jump(days=40)
    housekeeping.run()
    assert Signup.objects.count() == 2

    shop.sandbox.fail(on="checkout.retrieve", status=503, times=100)
    shop.run("provider")
    housekeeping.run()
    assert Signup.objects.get().key == "paid, and not yet heard of"


def test_an_erasure_that_the_first_release_began_is_finished(shop):
    buyer, recipient = Person("buyer"), Person("taker")
    gift = buyer.give(shop, recipient, asks=True)
    gifts.redeem(gift_id=gift.pk, address=recipient.address, actor=CUSTOMER)
    customer = gift.invoice.customer
    leave(shop, customer)
    credits.give(customer_id=customer.pk, amount=500, credits_seen=0, actor=STAFF, reason="Sample")
    # What it did to these two tables. It left the gift's emails, the credit and Stripe alone.
    nobody = f"{customer.public_id}@erased.invalid"
    Customer.objects.filter(pk=customer.pk).update(name="", email=nobody, erased_at=clock.now())
    Card.objects.update(detached=True)

    housekeeping.run()
    assert not Card.objects.get().detached
    shop.run_until_idle()
    calls = len(shop.sandbox.calls())
    housekeeping.run()
    shop.run_until_idle()

    assert columns_with(buyer) == set()
    assert len(shop.sandbox.calls()) == calls
    card = Card.objects.get()
    assert card.detached
    assert card.stripe_customer_id not in {row.id for row in customers.list_customers().items}
    assert Customer.objects.get(pk=customer.pk).credit == 0
    shop.assert_sound()
