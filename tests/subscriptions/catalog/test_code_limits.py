"""Who can use a discount code, and how often."""

import uuid
from dataclasses import asdict

import pytest
from django.core.exceptions import ValidationError

from billing.errors import PaymentError, StillCheckingError
from billing.locks import locked_customer
from billing.models import Checkout, Customer
from billing.ops.admin.columns import admin_url, list_url
from subscriptions import changes
from subscriptions.catalog.order_checks import GiftOrder
from subscriptions.customers import email_change
from subscriptions.models import Discount, Signup, Subscription
from subscriptions.sales import gifts, signups
from subscriptions.staff.privacy import erasure
from tests.factories import AddressFactory, OrderFactory, SubscriptionFactory
from tests.racing import at_once
from tests.shop import NO_FUNDS, STAFF
from tests.subscriptions.admin.browsing import save, text
from tests.subscriptions.api.calling import Api, as_customer, bad_fields, refusal
from tests.subscriptions.imports.files import go_live, run, table
from tests.subscriptions.portal.visitor import HOUSE, visit

ADA = "ada@example.com"
ELSEWHERE = AddressFactory(address1="9 Other Road")
WELCOME = {"discount_code": "WELCOME"}
USED = "you have already paid for an order with it"
NOT_NEW = "for new customers"


@pytest.fixture
def make_code(owner_client):
    def make(code, **typed):
        save(owner_client, admin_url(Discount, "add"), code=code, percent=10, **typed)
        assert Discount.objects.filter(code=code).exists()

    return make


def order(code="WELCOME", *, email=ADA, customer=None, **more):
    """An order from a browser of its own."""
    asked = OrderFactory(email=email, discount_code=code, **more)
    return signups.freeze(asked, key=str(uuid.uuid4()), customer=customer)


def buy(shop, signup):
    assert shop.sandbox.pay_checkout(signups.checkout_url(signup)) == "paid"
    shop.catch_up()


def api_order(**more):
    return {
        "email": ADA,
        "address": asdict(AddressFactory()),
        "items": [{"sku": "DECAF-340", "grind": "filter"}],
        "cadence": "1 month",
        "accept_terms": True,
        **WELCOME,
        **more,
    }


def test_a_customer_who_cancels_and_returns_is_refused_the_code_and_can_go_on_without(shop):
    shop.change(SubscriptionFactory(email=ADA, **WELCOME), changes.Cancel())
    shop.catch_up(days=40)

    retyped = {"email": "Ada@Example.com", "name": "A. Sample", "address1": "1, sample STREET"}
    page = visit(HOUSE).review(WELCOME | retyped)

    assert USED in (page.error("discount_code") or "")
    assert "$23.00 today" in page.review({"discount_code": ""}).text


def test_a_stranger_who_types_a_customers_email_sees_what_anyone_sees(shop, make_code):
    make_code("FIRST", allowance="new")
    SubscriptionFactory(email=ADA, **WELCOME)

    for code in ("WELCOME", "FIRST"):
        typed = {"discount_code": code, "address1": ELSEWHERE.address1}
        known, unknown = (visit(HOUSE).review(typed | {"email": e}) for e in (ADA, "x@example.com"))
        assert known.text.replace(ADA, "x@example.com") == unknown.text
        assert known.pay().stripe_url
        assert visit(HOUSE).review({"discount_code": code}).error("discount_code")
        assert order(code, email="housemate@example.com")


def test_a_customer_who_is_signed_in_is_known_at_any_address(shop):
    subscription = SubscriptionFactory(email=ADA, **WELCOME)
    page = visit("/")
    shop.sign_in(page.client, subscription)

    page = page.open(HOUSE).review(WELCOME | {"address1": ELSEWHERE.address1})
    asked = api_order(email="other@example.com", address=asdict(ELSEWHERE))

    assert USED in (page.error("discount_code") or "")
    assert bad_fields(as_customer(shop, subscription).post("subscriptions", asked)) == [
        "discount_code"
    ]


def test_a_guest_is_known_at_their_first_and_latest_address_and_under_a_new_email(shop):
    subscription = SubscriptionFactory(email=ADA, **WELCOME)
    Subscription.objects.update(address1=ELSEWHERE.address1)
    email_change.set_by_staff(subscription.customer, "new@example.com", actor=STAFF, reason="Asked")

    for address in (AddressFactory(), ELSEWHERE):
        asked = api_order(email="new@example.com", address=asdict(address))
        assert bad_fields(Api().post("subscriptions", asked)) == ["discount_code"]
    assert Api().post("subscriptions", api_order()).status_code == 201


def test_the_owner_chooses_who_can_use_a_code(shop, owner_client, make_code):
    make_code("FIRST", allowance="new")
    make_code("STAFF", allowance="unlimited")
    SubscriptionFactory(email=ADA)

    with pytest.raises(ValidationError, match=NOT_NEW):
        order("FIRST")
    for code in ("STAFF", "STAFF", "WELCOME"):
        buy(shop, order(code))
    buy(shop, order("FIRST", email="new@example.com"))

    listed = text(owner_client.get(list_url(Discount)))
    assert "FIRST 10% off for the first box New customers only" in listed
    assert "STAFF 10% off for the first box Anyone, any number of times" in listed


def test_an_imported_subscriber_is_not_new(shop, make_code):
    make_code("FIRST", allowance="new")
    run(table({}))
    go_live(shop)

    with pytest.raises(ValidationError, match=NOT_NEW):
        order("FIRST", address=Subscription.objects.get().address)


def test_a_gift_is_an_order_of_its_buyer_and_not_of_its_recipient(shop, make_code):
    make_code("FIRST", allowance="new")
    present = {"boxes": 3, "gift": GiftOrder(sender="Ada", email="friend@example.com")}
    signup = order(**present)
    buy(shop, signup)
    gifts.redeem(gift_id=signup.gift.pk, address=signup.address, actor=STAFF)
    ada, friend = (Customer.objects.get(email=each) for each in (ADA, "friend@example.com"))

    for code, why in (("WELCOME", USED), ("FIRST", NOT_NEW)):
        for again in (present, {"customer": ada, "address": ELSEWHERE}):
            with pytest.raises(ValidationError, match=why):
                order(code, **again)
        assert order(code, customer=friend)


def test_a_guest_whose_gift_has_no_street_is_known_by_its_recipient_and_not_its_region(shop):
    def give(to, *, street=""):
        gift = GiftOrder(sender="Ada", email=to, asks_address=True)
        return order(boxes=3, gift=gift, address=AddressFactory(address1=street))

    declined = signups.checkout_url(give("friend@example.com"))
    buy(shop, give("friend@example.com"))

    assert shop.sandbox.pay_checkout(declined) == "expired"
    with pytest.raises(ValidationError, match=USED):
        give("Friend@example.com")
    for street in ("", "-"):
        assert give("guess@example.com", street=street)


def test_someone_who_was_erased_is_not_remembered(shop):
    subscription = shop.subscription(email=ADA, **WELCOME)
    with pytest.raises(ValidationError, match=USED):
        order()

    with locked_customer(pk=subscription.customer_id) as customer:
        erasure.erase_now(customer, actor=STAFF, reason="Asked")

    assert signups.checkout_url(order())


def test_a_use_that_a_restore_forgot_counts_again(shop, back_up):
    shop.subscription()
    shop.run_until_idle()
    restore = back_up()
    shop.subscription(email=ADA, **WELCOME)
    shop.catch_up()

    restore()
    shop.catch_up()

    with pytest.raises(ValidationError, match=USED):
        order()


@pytest.mark.parametrize("codes", [["WELCOME"] * 4, ["FIRST", "SECOND"] * 2])
def test_of_checkouts_that_one_buyer_opens_at_once_only_one_can_be_paid(shop, make_code, codes):
    for code in set(codes) - {"WELCOME"}:
        make_code(code, allowance="new")
    frozen = [order(code) for code in codes]

    def url(signup):
        try:
            return signups.checkout_url(signup)
        except PaymentError:
            return None

    urls = filter(None, at_once(*[lambda each=each: url(each) for each in frozen]))

    assert [shop.sandbox.pay_checkout(each) for each in urls].count("paid") == 1


@pytest.mark.parametrize("allowance", ["once", "new", "unlimited"])
def test_a_declined_buyer_uses_their_single_use_code_on_another_device(shop, make_code, allowance):
    make_code("SORRY", allowance=allowance, most_uses=1)
    code = {"discount_code": "SORRY"}
    phone = visit(HOUSE).review(code).pay().stripe_url
    assert shop.sandbox.pay_checkout(phone, NO_FUNDS) == "declined"

    for someone_else in ({"email": "eve@example.com"}, {"address1": ELSEWHERE.address1}):
        assert "as often as it can be" in visit(HOUSE).review(code | someone_else).pay().text
    laptop = visit(HOUSE).review(code).pay().stripe_url

    assert [shop.sandbox.pay_checkout(each) for each in (phone, laptop)] == ["expired", "paid"]
    shop.catch_up()
    assert shop.charged(Subscription.objects.get()) == [2120]


def test_an_unlimited_code_leaves_the_buyers_other_checkout_open(shop, make_code):
    make_code("STAFF", allowance="unlimited")
    urls = [signups.checkout_url(order(code)) for code in ["STAFF", "WELCOME"] * 2]

    assert [shop.sandbox.pay_checkout(url) for url in urls] == ["paid", "expired", "paid", "paid"]


def test_a_checkout_that_was_paid_unseen_keeps_the_code_from_the_other_device(shop):
    laptop = visit(HOUSE).review(WELCOME)
    shop.sandbox.pay_checkout(visit(HOUSE).review(WELCOME).pay().stripe_url)

    page = laptop.pay()

    assert f"{USED}. Leave it out to go on. You have not been charged for this order." in page.text
    assert (Checkout.objects.count(), Subscription.objects.count()) == (1, 1)


def test_the_other_device_waits_while_the_first_checkout_may_be_paid(shop):
    first, second = order(), order()
    signups.checkout_url(first)
    shop.sandbox.fail(times=None, status=503)

    with pytest.raises(StillCheckingError):
        signups.checkout_url(second)

    assert not second.checkouts.exists()


def test_an_api_signup_that_is_repeated_after_another_used_the_code_is_refused(shop):
    api = Api()
    api.post("subscriptions", api_order(), key="first")
    paid = api.post("subscriptions", api_order(), key="second").json()
    shop.sandbox.pay_checkout(paid["checkout_url"])

    assert refusal(api.post("subscriptions", api_order(), key="first")) == (409, "offer_changed")
    assert api.post("subscriptions", api_order(), key="second").json()["status"] == "paid"
    assert Signup.objects.exclude(paid_at=None).count() == 1
