import json
from dataclasses import asdict

import pytest
from django.test import Client

from subscriptions.models import Signup, Subscription
from tests.factories import AddressFactory
from tests.racing import at_once

ADDRESS = asdict(AddressFactory())
ITEM = {"sku": "HOUSE-340", "roast": "medium", "grind": "whole-bean"}
ORDER = {
    "email": "ada@example.com",
    "address": ADDRESS,
    "items": [ITEM],
    "cadence": "1 month",
    "accept_terms": True,
}


def post(key="sample-key", path="/api/v1/subscriptions", **changes):
    headers = {} if key is None else {"Idempotency-Key": key}
    client = Client(enforce_csrf_checks=True)
    return client.post(path, json.dumps(ORDER | changes), "application/json", headers=headers)


def test_only_the_providers_confirmation_creates_the_subscription(shop, client):
    response = post()
    signup = response.json()

    assert (response.status_code, signup["total"], signup["status"]) == (201, 2300, "unpaid")
    assert client.get(response["Location"]).json()["status"] == "unpaid"
    assert not Subscription.objects.exists()
    shop.sandbox.pay_checkout(signup["checkout_url"])
    shop.sandbox.drop_request()
    assert client.get(response["Location"]).json()["status"] == "checking"
    polled = client.get(response["Location"]).json()
    assert (polled["status"], polled["subscription"]) == ("paid", str(Subscription.objects.get()))


def test_a_replay_gives_the_same_signup_before_and_after_payment(shop):
    first, second = at_once(post, lambda: post(path="/api/v1/subscriptions/"))

    assert first.json() == second.json()
    shop.sandbox.pay_checkout(first.json()["checkout_url"])
    late = post().json()
    assert (late["id"], late["status"], late["checkout_url"]) == (first.json()["id"], "paid", None)
    assert len(shop.sandbox.charges()) == 1


def test_a_replay_that_cannot_read_the_provider_does_not_claim_that_nothing_was_charged(shop):
    url = post().json()["checkout_url"]
    shop.sandbox.pay_checkout(url)
    shop.sandbox.drop_request(times=None)

    assert post().json()["status"] == "checking"


def test_the_same_key_with_other_contents_is_refused_and_reveals_nothing(shop):
    first = post().json()

    response = post(cadence="2 weeks")

    assert (response.status_code, response.json()["error"]["code"]) == (409, "key_reused")
    assert first["id"] not in response.text
    assert Signup.objects.count() == 1


@pytest.mark.parametrize("changes", [{"expected_total": 2200}, {"expected_terms": "Old terms."}])
def test_an_order_is_refused_if_the_buyer_was_shown_something_else(shop, changes):
    response = post(**changes)

    assert (response.status_code, response.json()["error"]["code"]) == (409, "offer_changed")


def test_with_the_provider_down_the_answer_is_not_charged_and_the_key_still_works(shop):
    shop.sandbox.drop_reply(after="checkout.create")

    response = post()

    assert (response.status_code, response.json()["error"]["code"]) == (503, "not_charged")
    assert "You have not been charged" in response.json()["error"]["message"]
    assert shop.sandbox.pay_checkout(post().json()["checkout_url"]) == "paid"


def test_a_bad_field_is_named_by_its_path(shop):
    cases = [
        *(("Idempotency-Key", {"key": key}) for key in [None, "", " ", "k" * 256, "a\0", "é"]),
        *(("accept_terms", {"accept_terms": value}) for value in [False, None, "yes", 1, []]),
        *(("items", {"items": value}) for value in [[], [ITEM] * 11, "x", None, {}]),
        ("items.0", {"items": [7]}),
        ("items.1.grind", {"items": [ITEM, ITEM | {"grind": "dust"}]}),
        ("items.0.sku", {"items": [ITEM | {"sku": "a\0"}]}),
        *(
            ("items.0.quantity", {"items": [ITEM | {"quantity": n}]})
            for n in [0, 10**400, 1.5, float("inf"), float("nan"), True]
        ),
        ("address", {"address": []}),
        ("address.postcode", {"address": ADDRESS | {"postcode": "nope"}}),
        ("address.country", {"address": ADDRESS | {"country": "ZZ"}}),
        *(
            ("address.name", {"address": ADDRESS | {"name": name}})
            for name in ["", "x" * 121, "\ud800", "a\nb"]
        ),
        ("email", {"email": "a@" + ".".join(["İ" * 50] * 4) + ".com"}),
        ("cadence", {"cadence": "3 weeks"}),
        ("shipping_method", {"shipping_method": "method-none"}),
    ]
    for path, changes in cases:
        response = post(**changes)
        assert response.status_code == 400, changes
        assert list(response.json()["error"]["fields"]) == [path], changes
    assert not Signup.objects.exists()
