"""Cookies, passwords, codes, tokens and links that a release handed out work after an upgrade."""

import json
import re

import pytest
from django.test import Client

from billing.models import Checkout
from subscriptions.models import Subscription
from tests.subscriptions.admin.test_sign_in import code_for
from tests.subscriptions.customers.signing_in import is_signed_in, signed_in
from tests.subscriptions.portal.visitor import DETAILS, visit
from tests.upgrade import rows


def browser(cookies):
    client = Client()
    client.cookies.load(cookies)
    return client


def subscription_of(name):
    return Subscription.objects.get(customer__email=f"{name}@example.com")


@pytest.fixture
def emailed(release, shop):
    """Opens the latest link of a kind that the release sent to someone."""

    def open_link(name, kind):
        theirs = [x["url"] for x in release.record["links"] if x["to"] == f"{name}@example.com"]
        return visit([url for url in theirs if url.startswith(f"/{kind}/")][-1])

    return open_link


def test_staff_and_customers_stay_signed_in(release, shop):
    owner = browser(release.record["owner"]["cookies"])
    customer = browser(release.record["customer_cookies"])

    assert owner.get("/admin/").status_code == 200
    assert "regular@example.com" in customer.get("/account/email/").text
    assert customer.get("/admin/").status_code == 302
    assert is_signed_in(signed_in("paused@example.com"))


def test_the_owners_password_second_factor_and_recovery_codes_work(release, shop):
    owner = release.record["owner"]

    def gets_in(code):
        client = Client()
        client.post("/admin/login/", {"username": owner["email"], "password": owner["password"]})
        client.post("/admin/login/code/", {"code": code})
        return client.get("/admin/").status_code == 200

    assert gets_in(code_for(owner["second_factor"], steps_on=1))
    assert gets_in(owner["recovery_codes"][0])
    assert not gets_in(owner["spent_recovery_code"])


def test_a_copy_of_the_upgraded_database_lets_nobody_in(release, upgrade):
    record = release.record
    secrets = [
        record["owner"]["second_factor"],
        record["owner"]["cookies"]["sessionid"],
        record["customer_cookies"]["sessionid"],
        *(token for link in record["links"] for token in re.findall(r"[^/?=]{32,}", link["url"])),
    ]
    before, after = json.dumps(upgrade.rows_before), json.dumps(rows.read_all(upgrade.url))

    assert [secret for secret in secrets if secret not in before] == []
    assert [secret for secret in secrets if secret in after] == []


def test_an_api_token_works_and_a_revoked_one_does_not(release, shop, client):
    tokens = [release.record[name] for name in ["api_headers", "revoked_api_headers"]]

    answers = [client.get("/api/v1/invoices", headers=headers) for headers in tokens]

    assert [answer.status_code for answer in answers] == [200, 401]


def test_every_link_in_every_email_answers_as_it_did(release, shop, client):
    then = {link["url"]: link["status"] for link in release.record["links"]}

    assert {url: client.get(url).status_code for url in then} == then


def test_a_pay_link_pays_the_unpaid_box(shop, emailed):
    assert subscription_of("past-due").state == "past_due"
    shop.run_until_idle()

    shop.sandbox.pay_checkout(emailed("past-due", "pay").press("Pay").stripe_url)
    shop.catch_up()

    paid = subscription_of("past-due")
    assert (paid.state, shop.charged(paid)) == ("active", [2300, 2300])


def test_a_card_link_replaces_the_card(shop, emailed):
    old = subscription_of("expiring").card

    page = emailed("expiring", "card").press("card")
    assert shop.sandbox.pay_checkout(page.stripe_url) == "saved"
    shop.catch_up()

    assert subscription_of("expiring").card.exp_year > old.exp_year


def test_a_skip_link_skips_its_box(shop, emailed):
    day = subscription_of("regular").renews_on

    emailed("regular", "skip").press("Skip")
    shop.jump_to(day)
    shop.run_until_idle()

    assert day not in shop.renewal_dates(subscription_of("regular"))
    assert day in shop.renewal_dates(subscription_of("pickup"))


@pytest.mark.parametrize("new_key", [False, True], ids=["same key", "after SECRET_KEY is replaced"])
def test_a_paid_gifts_link_redeems_it(shop, emailed, settings, new_key):
    if new_key:
        settings.SECRET_KEY = settings.SECRET_KEY[::-1]

    Client().post(emailed("not-redeemed", "gift").url, DETAILS)

    parcels = shop.shipments(subscription_of("not-redeemed"))
    assert [parcel.state for parcel in parcels] == ["held", "owed", "owed"]


def test_a_buyer_who_was_on_the_payment_page_gets_their_subscription(release, shop):
    till = release.record["open_checkout"]
    way_back = Checkout.objects.get(state="open").params["success_url"]

    assert shop.sandbox.pay_checkout(till["url"]) == "paid"
    page = browser(till["cookies"]).get(way_back, follow=True)

    assert "Ada Sample" in page.text  # shown only to the browser that ordered
    assert shop.charged(subscription_of("at-the-till")) == [2300]
