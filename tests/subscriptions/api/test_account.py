import re

from django.core import mail

from subscriptions.lifecycle import ending
from subscriptions.models import Signup
from tests.factories import SubscriptionFactory
from tests.shop import STAFF
from tests.subscriptions.api.calling import Api, as_customer, as_token, bad_fields, refusal
from tests.subscriptions.api.test_signups import ORDER


def last_code():
    return re.search(r"address:\s+(.+)", mail.outbox[-1].body)[1]


def test_an_email_changes_only_with_the_code_that_was_sent_to_it(shop):
    subscription = SubscriptionFactory(email="ada@example.com")
    api, elsewhere = as_customer(shop, subscription), as_customer(shop, subscription)

    for _ in range(2):
        assert api.post("me/email", {"email": "New@example.com"}, key="k").status_code == 202
    assert [sent.to for sent in mail.outbox] == [["new@example.com"]]
    assert bad_fields(api.post("me/email/confirm", {"code": "wrong"})) == ["code"]
    assert api.read("me")["email"] == "ada@example.com"

    confirmed = api.post("me/email/confirm", {"code": last_code()}).json()

    assert confirmed["email"] == api.read("me")["email"] == "new@example.com"
    assert elsewhere.get("me").status_code == 401


def test_wrong_codes_count_although_their_requests_fail(shop):
    api = as_customer(shop, SubscriptionFactory())
    api.post("me/email", {"email": "new@example.com"})

    for _ in range(5):
        api.post("me/email/confirm", {"code": "wrong"})

    assert bad_fields(api.post("me/email/confirm", {"code": last_code()})) == ["code"]


def test_an_ended_subscription_gives_a_checkout_to_restart_at(shop):
    subscription = SubscriptionFactory()
    api, url = as_customer(shop, subscription), f"subscriptions/{subscription}/restart"
    assert refusal(api.get(url)) == (409, "refused")

    ending.end_now(subscription_id=subscription.pk, actor=STAFF, note="Sample")

    checkout = api.read(url)["checkout_url"]
    assert (
        "1 Sample Street"
        in api.client.get(checkout[checkout.index("/checkout") :], follow=True).text
    )


def test_a_signed_in_customer_signs_up_as_themselves(shop):
    customer = (subscription := SubscriptionFactory()).customer

    started = as_customer(shop, subscription).post("subscriptions", ORDER).json()

    signup = Signup.objects.get(public_id=started["id"])
    assert (signup.customer, signup.email) == (customer, customer.email)


def test_signup_keys_are_private_to_each_caller(shop):
    callers = [Api(), as_token(), as_token(), as_customer(shop, SubscriptionFactory())]

    first, again = (
        [api.post("subscriptions", ORDER, key="k").json() for api in callers] for _ in "12"
    )

    assert len({signup["id"] for signup in first}) == 4
    assert again == first
