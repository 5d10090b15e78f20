import pytest

from tests.factories import SubscriptionFactory
from tests.subscriptions.api.calling import (
    Api,
    as_customer,
    as_token,
    bad_fields,
    message,
    refusal,
    throttle,
)
from tests.subscriptions.api.test_signups import ORDER


@pytest.fixture
def two_a_minute(settings):
    throttle(settings, "2/min")


def test_each_token_customer_and_address_has_its_own_allowance(shop, two_a_minute):
    customers = [as_customer(shop, SubscriptionFactory()) for _ in range(2)]

    for api in [as_token(), as_token(), *customers, Api()]:
        answers = [api.get("catalog") for _ in range(3)]

        assert [answer.status_code for answer in answers] == [200, 200, 429]
        assert refusal(answers[2]) == (429, "throttled")
        assert 0 < int(answers[2]["Retry-After"]) <= 60


def test_an_address_is_the_one_that_our_proxy_saw(shop, two_a_minute, settings):
    settings.TRUSTED_PROXIES = 1
    hops = [*(f"192.0.2.{n}, 203.0.113.1" for n in range(3)), "203.0.113.2"]

    answers = [Api().get("catalog", headers={"X-Forwarded-For": each}) for each in hops]

    assert [answer.status_code for answer in answers] == [200, 200, 429, 200]


def test_a_throttled_buyer_who_has_paid_is_not_told_otherwise(shop, two_a_minute):
    api = Api()
    signup = api.post("subscriptions", ORDER, key="k").json()
    shop.sandbox.pay_checkout(signup["checkout_url"])
    api.get("catalog")

    for response in (api.post("subscriptions", ORDER, key="k"), api.get(f"signups/{signup['id']}")):
        assert response.status_code == 429
        assert "don't pay again" in message(response)
        assert "charged" not in message(response)


def test_signups_and_card_pages_share_the_card_testing_limit(shop, settings):
    subscription = SubscriptionFactory()
    settings.CHECKOUTS_PER_HOUR = 1
    assert Api().post("subscriptions", ORDER, key="k").status_code == 201

    for response in (
        Api().post("subscriptions", ORDER, headers={"Buyer-Address": "203.0.113.1"}),
        as_customer(shop, subscription).post(f"subscriptions/{subscription}/card-page"),
    ):
        assert refusal(response) == (429, "throttled")
        assert message(response).endswith("You have not been charged.")
        assert int(response["Retry-After"]) > 60
    assert Api().post("subscriptions", ORDER, key="k").status_code == 201


def test_a_storefront_is_limited_by_buyer_or_else_by_token(shop, settings):
    settings.CHECKOUTS_PER_HOUR = 1
    storefront = as_token()

    def sign_up(buyer=None):
        headers = {"Buyer-Address": buyer} if buyer else {}
        return storefront.post("subscriptions", ORDER, headers=headers)

    buyers = ["203.0.113.1", "203.0.113.2", "203.0.113.1"]
    assert [sign_up(buyer).status_code for buyer in buyers] == [201, 201, 429]
    assert [sign_up().status_code for _ in range(11)] == [201] * 10 + [429]
    assert bad_fields(sign_up("nowhere")) == ["Buyer-Address"]
