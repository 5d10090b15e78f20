from django.test import Client

from billing.models import Checkout
from tests.factories import SubscriptionFactory
from tests.racing import racing_for
from tests.subscriptions.api.calling import as_customer, as_token, bad_fields, message, refusal


def test_a_new_card_pays_the_unpaid_box_once(shop):
    subscription = shop.past_due()
    api, url = as_customer(shop, subscription), f"subscriptions/{subscription}"
    unpaid = api.read(url)["unpaid"]
    body = {"invoice": unpaid["invoice"]}
    assert (unpaid["standing"], unpaid["grace_ends_on"]) == ("declined", "2027-03-01")

    opened = api.post(f"{url}/card-page", body, key="k")
    assert api.read(f"{url}/card-page")["result"] == "nothing"
    shop.sandbox.pay_checkout(opened.json()["url"])

    result = api.read(f"{url}/card-page")
    assert result == {"result": "paid", "message": "Your payment went through."}
    assert api.read(url)["state"] == "active"
    replay = api.post(f"{url}/card-page", body, key="k")
    assert (replay.status_code, replay.content) == (201, opened.content)
    assert refusal(api.post(f"{url}/card-page", body)) == (409, "paid")
    assert shop.charged(subscription) == [2300, 2300]


def test_simultaneous_repeats_open_one_page_which_saves_a_card(shop):
    subscription = SubscriptionFactory()
    url = f"subscriptions/{subscription}/card-page"
    tabs = [as_customer(shop, subscription, Client()) for _ in range(3)]

    answers = racing_for(
        subscription.customer, *(lambda tab=tab: tab.post(url, key="k") for tab in tabs)
    )

    [page] = {answer.json()["url"] for answer in answers}
    assert Checkout.objects.filter(purpose=Checkout.Purpose.SAVE_CARD).count() == 1
    shop.sandbox.pay_checkout(page)
    assert tabs[0].read(url)["result"] == "saved"
    assert len(tabs[0].ids("cards")) == 2


def test_a_page_returns_only_to_the_shop_or_the_tokens_own_storefront(shop, settings):
    settings.SITE_URL = "https://shop.example"
    shop.configure(site_url=settings.SITE_URL)
    subscription = SubscriptionFactory()
    url = f"subscriptions/{subscription}/card-page"
    customer, storefront = (
        as_customer(shop, subscription),
        as_token(storefront="https://www.example"),
    )

    for elsewhere in [
        "https://evil.example/",
        "//evil.example",
        "https://shop.example.evil.example/",
        "https://shop.example@evil.example/",
        "https://shop.example\\@evil.example/",
        "http://shop.example/",
        "javascript:alert(1)",
    ]:
        assert bad_fields(storefront.post(url, {"return_url": elsewhere})) == ["return_url"]
    back = {"return_url": "https://www.example/thanks?a=1"}
    assert bad_fields(customer.post(url, back)) == ["return_url"]
    assert storefront.post(url, back).status_code == 201
    assert Checkout.objects.latest("id").params["success_url"] == back["return_url"]


def test_with_the_provider_down_only_the_card_page_fails(shop):
    subscription = SubscriptionFactory()
    api, url = as_customer(shop, subscription), f"subscriptions/{subscription}"
    shop.sandbox.drop_request(times=None)

    response = api.post(f"{url}/card-page")

    assert refusal(response) == (503, "not_charged")
    assert message(response).endswith("You have not been charged.")
    assert api.post(f"{url}/skip", {"renews_on": "2027-02-15"}).status_code == 200


def test_no_page_opens_while_a_charge_is_in_doubt(shop):
    subscription = shop.subscription(due=True)
    api = as_customer(shop, subscription)

    response = shop.while_confirm_is_in_flight(
        lambda: api.post(f"subscriptions/{subscription}/card-page")
    )

    assert refusal(response) == (409, "checking")
    assert "not been charged" not in message(response)
    assert shop.charged(subscription) == [2300, 2300]
