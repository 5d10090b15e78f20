"""A box that is paid for takes another coffee, and never waits for ever for one that is gone."""

import pytest
from django.urls import reverse

from subscriptions import changes
from subscriptions.catalog.order_checks import OrderItem
from subscriptions.changes import announcements
from subscriptions.models import BlendPart, Product
from subscriptions.operations.monitoring.attention import concerns
from subscriptions.sales import gifts
from tests.factories import SubscriptionFactory
from tests.shop import CUSTOMER, STAFF
from tests.subscriptions.admin.browsing import text

GUJI = (OrderItem(sku="GUJI-340", grind="filter"),)


def product(sku):
    return Product.objects.get(variants__sku=sku)


def retire(sku):
    terms = {"status": "retired", "substitute": None, "actor": STAFF, "reason": "Sample"}
    announcements.withdraw(product(sku), **terms)


def swap(shop, subscription, sku, **more):
    return shop.change(
        subscription, changes.EditItem(item=subscription.items.get().public_id, sku=sku, **more)
    )


def packed(shop, subscription):
    return [parcel.lines.get().sku for parcel in shop.shipments(subscription)]


def needing_a_person():
    return {concern.name for concern in concerns() if concern.rows.exists()}


def redeemed(shop):
    gift = shop.gift(asks=False)
    return gifts.redeem(gift_id=gift.pk, address=gift.signup.address, actor=CUSTOMER)


@pytest.mark.parametrize("kind", ["prepaid", "canceled", "gift"])
def test_boxes_whose_coffee_is_retired_take_any_other_of_their_size(shop, client, kind):
    subscription = redeemed(shop) if kind == "gift" else SubscriptionFactory(boxes=3)
    if kind == "canceled":
        shop.change(subscription, changes.Cancel())
    shop.catch_up(days=4)
    retire("HOUSE-340")
    shop.run_until_idle()
    shop.renew(subscription)

    page = text(shop.sign_in(client, subscription).get("/account/"))
    letters = [
        *shop.mails(subscription, "your coffee"),
        *shop.mails(subscription, "change to your box"),
    ]
    assert "Your 2 prepaid boxes are safe" in page and "Ships" not in page
    assert [("wait" in each.body, "not charged" in each.body) for each in letters] == [
        (True, False)
    ] * 2
    assert f"{subscription.items.get().public_id}/swap/#others" in client.get("/account/").text
    assert "paid_boxes_stuck" in needing_a_person()

    assert "We roast your next prepaid box" in " ".join(
        swap(shop, subscription, "GUJI-340").sentences
    )
    shop.renew(subscription)

    assert packed(shop, subscription) == ["HOUSE-340", "GUJI-340", "GUJI-340"]
    assert shop.shipments(subscription)[1].roast_day
    assert "paid_boxes_stuck" not in needing_a_person()
    shop.assert_sound()


def test_a_swap_that_leaves_boxes_waiting_promises_no_roast_day(shop):
    subscription = SubscriptionFactory(boxes=3)
    shop.catch_up(days=4)
    retire("HOUSE-340")

    said = " ".join(swap(shop, subscription, "GUJI-907").sentences)

    assert "wait until you choose a coffee that is in stock" in said
    assert "next prepaid box on" not in said and "We will charge" not in said


@pytest.mark.parametrize("boxes", [1, 3])
def test_a_paid_box_takes_a_cheaper_coffee_and_then_its_own_again(shop, boxes):
    subscription = SubscriptionFactory(items=GUJI, boxes=boxes)

    swap(shop, subscription, "HOUSE-340", roast="dark")
    assert packed(shop, subscription) == ["HOUSE-340"] * boxes
    swap(shop, subscription, "GUJI-340")
    assert packed(shop, subscription) == ["GUJI-340"] * boxes


def test_a_gifts_recipient_is_shown_and_given_only_what_the_boxes_can_take(shop, client):
    subscription = redeemed(shop)
    product("DECAF-340").variants.filter(sku="DECAF-340").update(price=1700)
    url = reverse("account-swap", args=[subscription.public_id, subscription.items.get().public_id])

    page = text(shop.sign_in(client, subscription).get(url))
    with pytest.raises(changes.ChangeRefusedError, match="same price or lower"):
        swap(shop, subscription, "GUJI-340")
    said = " ".join(swap(shop, subscription, "DECAF-340").sentences)

    assert str(product("DECAF-340")) in page
    assert not any(words in page for words in ("Guji", "2 lb", "Quantity", "$"))
    assert packed(shop, subscription) == ["DECAF-340"] * 3
    assert "$" not in said


def test_the_owner_is_warned_of_boxes_owed_blends_and_what_it_stands_in_for(shop, owner_client):
    SubscriptionFactory(items=GUJI, boxes=3)
    guji, house, decaf = map(product, ("GUJI-340", "HOUSE-340", "DECAF-340"))
    BlendPart.objects.get_or_create(blend=house, coffee=guji, defaults={"percent": 100})
    Product.objects.filter(pk=decaf.pk).update(substitute=guji)
    typed = {"status": "retired", "reason": "Sample", "step": "preview"}

    page = text(owner_client.post(reverse("announce", args=[guji.pk, "withdrawal"]), typed))

    assert "Prepaid boxes that are owed (2) can't go" in page
    assert f"It is a part of {house}" in page
    assert f"It is the substitute for {decaf}" in page


def test_a_gift_with_boxes_to_come_is_not_told_that_it_has_ended(shop):
    with pytest.raises(changes.ChangeRefusedError, match="A gift does not renew"):
        shop.change(redeemed(shop), changes.ChangeCadence(cadence="2 weeks"))
