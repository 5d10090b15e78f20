from django.urls import reverse


def test_the_account_shows_the_next_prepaid_box_when_nothing_is_unpaid(shop, client):
    subscription = shop.subscription(boxes=3)

    page = shop.sign_in(client, subscription).get(reverse("account")).content.decode()

    assert "2 more boxes, counting this one" in page
    assert "1 × House Blend, 12 oz, medium roast, whole bean" in page
