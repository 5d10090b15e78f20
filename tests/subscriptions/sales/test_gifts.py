import re
from dataclasses import asdict
from datetime import date

from django.core import mail

from billing.models import Dispute
from billing.ops.admin.columns import page_url
from fulfillment.models import Shipment
from fulfillment.parcels import progress
from subscriptions import changes
from subscriptions.models import Gift, RevenueChange, Subscription
from subscriptions.sales import gifts
from subscriptions.staff.privacy import erasure
from tests.billing.refunds.test_refunds import refund
from tests.factories import AddressFactory
from tests.shop import STAFF
from tests.subscriptions.admin.browsing import act, text
from tests.subscriptions.api.calling import Api, as_customer
from tests.subscriptions.lifecycle.test_prepaid import WHY, deferred
from tests.subscriptions.staff.privacy.test_privacy import ADDRESS, TRACES, tables_with


def letters(to="friend@example.com"):
    return [sent for sent in mail.outbox if sent.to == [to]]


def test_a_gift_is_announced_on_its_day_redeemed_once_shows_no_price_and_is_no_churn(shop, client):
    gift = shop.gift(send_on="2027-01-20", message="Happy <b>birthday</b>")
    shop.catch_up(days=4)
    assert (letters(), Subscription.objects.count(), deferred()) == ([], 0, 6900)
    assert "$69.00" in letters(gift.signup.email)[0].body
    shop.catch_up(days=1)
    shop.catch_up(days=7)
    first, _ = letters()
    url = re.search(r"http\S+/gift/\S+", first.body)[0]

    assert "<b>birthday" not in client.get(url).text
    assert client.post(url, asdict(AddressFactory(postcode="1")), follow=True).status_code == 400
    for street in ("9 Friend Road", "10 Other Road"):
        client.post(url, asdict(AddressFactory(address1=street)))
    subscription = Subscription.objects.get()
    assert (subscription.state, subscription.address1) == ("canceled_pending", "9 Friend Road")
    shop.sign_in(client, subscription)
    home = client.get("/account/")
    for link in {"/account/", *re.findall(r'href="(/account/[^"]+)"', home.text)}:
        assert "$" not in text(client.get(link)), link
    api = as_customer(shop, subscription)
    for path in ("subscriptions", f"subscriptions/{subscription.public_id}", "invoices", "parcels"):
        assert not re.search(r": ?(1800|2300|6900)\b", api.get(path).text), path

    shop.change(subscription, changes.Skip(renews_on=date(2027, 2, 27)))
    shop.renew(subscription, 3)

    assert (subscription.state, len(shop.sandbox.charges())) == ("expired", 1)
    assert [p.state for p in shop.shipments(subscription)] == ["released"] * 3
    assert "continue with your own card" in letters()[-1].body
    assert "Continue with your own card" in text(
        shop.sign_in(client, subscription).get("/account/")
    )
    assert not any("$" in sent.body for sent in letters())
    assert not RevenueChange.objects.exists()
    shop.assert_sound()


def test_a_gift_with_its_address_begins_by_itself_and_can_be_bought_through_the_api(shop):
    order = {
        "email": "buyer@example.com",
        "address": asdict(AddressFactory()),
        "items": [{"sku": "DECAF-340", "grind": "filter"}],
        "cadence": "2 weeks",
        "boxes": 6,
        "discount_code": "WELCOME",
        "gift": {"sender": "Ben Sample", "email": "Friend@example.com"},
        "accept_terms": True,
    }
    started = Api().post("subscriptions", order).json()
    shop.sandbox.pay_checkout(started["checkout_url"])
    shop.catch_up()

    assert started["total"] == 6 * (1900 - 95 + 500) - 2 * 361
    assert [sent.subject for sent in letters()] == ["Your gift from Sample Roasters has begun"]
    assert Gift.objects.get().invoice.customer.name == "Ben Sample"
    assert len(shop.outlook(Subscription.objects.get()).owed) == 5
    assert Api().post("subscriptions", order | {"boxes": 1}).status_code == 400
    shop.assert_sound()


def test_a_mistyped_gift_is_sent_again_and_a_refunded_one_cannot_be_redeemed(
    shop, owner_client, client
):
    gift = shop.gift()
    shop.run_until_idle()
    old = gifts.url(gift)
    act(owner_client, gift, "readdress", email="right@example.com", **WHY)
    shop.run_until_idle()
    new = re.search(r"http\S+/gift/\S+", letters("right@example.com")[0].body)[0]
    assert client.get(old).status_code == 404

    refund(gift.invoice, 6900, cancel=True)
    shop.catch_up(days=8)

    assert "withdrawn" in text(client.post(new, asdict(AddressFactory()), follow=True))
    assert (len(letters("right@example.com")), deferred()) == (1, 0)
    assert "3 remaining boxes" in letters(gift.signup.email)[-1].body
    shop.assert_sound()


def test_a_disputed_gift_stops_at_the_cutoff(shop, owner_client):
    gift = shop.gift(asks=False)
    shop.run_until_idle()
    shop.sandbox.open_dispute(shop.sandbox.charges()[0]["id"])
    shop.catch_up(days=3)
    assert gift.invoice.shipments.get(position=1).problem == "disputed"
    assert owner_client.get(page_url(gift.invoice.customer)).status_code == 200

    act(owner_client, Dispute.objects.get(), "decide", renewals="end", parcel="cancel", **WHY)
    shop.catch_up(days=100)

    assert (Subscription.objects.get().state, deferred()) == ("expired", 0)
    shop.assert_sound()


def test_a_recipient_can_be_erased_from_the_buyers_order_too(shop, owner_client):
    gift = shop.gift(email="quilla@example.com", message="For Quilla")
    subscription = gifts.redeem(gift_id=gift.pk, address=ADDRESS, actor=STAFF)
    shop.catch_up(days=3)
    progress.mark_shipped(shipment_id=Shipment.objects.ready().get().pk, actor=STAFF)
    act(owner_client, subscription, "refund-rest", **WHY)
    shop.catch_up()

    erasure.erase(customer_id=subscription.customer_id, actor=STAFF, **WHY)

    assert tables_with(TRACES) == set()
    shop.assert_sound()
