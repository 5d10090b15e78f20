"""Checkout for someone who is already a customer, or who types a customer's email."""

from billing.models import Checkout, Customer
from billing.payments import checkouts
from subscriptions.catalog.order_checks import OrderItem
from subscriptions.lifecycle import ending
from subscriptions.models import Signup
from subscriptions.portal.buying.prefill import restart_path
from tests.factories import AddressFactory
from tests.shop import STAFF
from tests.subscriptions.customers.signing_in import is_signed_in, signed_in
from tests.subscriptions.portal.visitor import HOUSE, visit

ADA = "ada@example.com"
HOME = AddressFactory(name="Ada Original", address1="7 Private Lane")


def order_form(page):
    return next(f["values"] for f in page.controls.forms if "cadence" in f["values"])


def pay_and_return(shop, review):
    shop.sandbox.pay_checkout(review.pay().stripe_url)
    return review.open(f"/checkout/return/{Signup.objects.latest('id').public_id}/")


def test_a_signed_in_buyer_has_their_address_filled_in_and_their_email_fixed(shop):
    customer = shop.subscription(email=ADA, address=HOME).customer
    page = signed_in(ADA).open(HOUSE + "&email=other@example.com")
    assert (order_form(page)["email"], order_form(page)["address1"]) == (ADA, HOME.address1)

    page = pay_and_return(shop, page.press("Review your order", {"email": "other@example.com"}))

    assert Signup.objects.latest("id").customer == customer
    assert Customer.objects.get().subscriptions.count() == 2
    assert page.follow("Go to your account").url == "/account/"


def test_an_order_reviewed_under_another_email_is_shown_again_after_signing_in(shop):
    shop.subscription(email=ADA)
    review = visit(HOUSE).review({"email": "other@example.com"})
    fresh = signed_in(ADA, review.open("/sign-in/")).open(HOUSE)
    token = {"csrfmiddlewaretoken": order_form(fresh)["csrfmiddlewaretoken"]}

    page = review.press("Continue to payment", {"accept_terms": "on"} | token)

    assert page.status == 409
    assert ADA in page.text
    assert "You have not been charged" in page.text


def test_a_guest_with_a_customers_email_sees_changes_and_uses_nothing_of_theirs(shop):
    theirs = shop.subscription(email=ADA, address=HOME)
    review = visit(HOUSE).review({"email": "ADA@example.com", "name": "Mallory Sample"})

    page = pay_and_return(shop, review)

    for private in (HOME.name, HOME.address1, theirs.public_id):
        assert private not in review.html + page.html
    assert "customer" not in Checkout.objects.latest("id").params
    assert page.follow("Go to your account").url.startswith("/sign-in/")
    assert not is_signed_in(page)
    new = Signup.objects.latest("id").subscription
    card = theirs.card
    theirs.refresh_from_db()
    assert (theirs.card, theirs.address, Customer.objects.get().name) == (card, HOME, HOME.name)
    assert new.card.stripe_customer_id != card.stripe_customer_id
    assert shop.charged(theirs) == [2300]
    assert order_form(signed_in(ADA).open(HOUSE))["address1"] == HOME.address1


def test_restart_fills_in_the_box_for_anyone_and_the_address_for_its_owner(shop):
    items = (
        OrderItem(sku="HOUSE-340", roast="dark", grind="whole bean", quantity=2),
        OrderItem(sku="FILTERS-150"),
    )
    shop.subscription(email=ADA)
    ended = shop.subscription(email=ADA, address=HOME, items=items, cadence="2 weeks")
    ending.end_now(subscription_id=ended.pk, actor=STAFF, note="Sample")
    shop.subscription(email="bob@example.com")
    path = restart_path(ended)

    assert "Private" not in path
    for page in (visit(path), signed_in("bob@example.com").open(path)):
        assert order_form(page)["items.0.roast"] == "dark"
        assert HOME.address1 not in page.html
    review = signed_in(ADA, visit(path).press("Sign in")).press("Review your order")
    shop.sandbox.pay_checkout(review.pay().stripe_url)
    checkouts.read(Checkout.objects.latest("id"))

    again = Signup.objects.latest("id").subscription
    assert (again.address, again.interval) == (HOME, ended.interval)
    assert list(map(str, again.items.all())) == list(map(str, ended.items.all()))
