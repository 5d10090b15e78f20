"""A guest's subscription takes its customer's store credit from that customer's first change."""

from django.urls import reverse

from tests.billing.invoicing.test_credit import give


def test_the_preview_of_a_guests_first_change_counts_the_credit_that_it_unlocks(shop, client):
    give(shop.subscription(email="ada@example.com", cadence="2 months"), 500)
    guest = shop.subscription(email="ada@example.com")
    address = reverse("account-cadence", args=[guest.public_id])
    asked = {"cadence": "2 weeks", "review": "1"}

    shown = shop.sign_in(client, guest).post(address, asked, follow=True)
    agreed = {"key": shown.context["key"], "expected": shown.context["effect"].digest}
    assert client.post(address, asked | agreed).status_code == 303
    shop.renew(guest)

    assert shop.charged(guest) == [2300, 1800]
    assert "We will charge $18.00" in shown.content.decode()
