import re
from dataclasses import asdict

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils.module_loading import import_string

from billing.models import WebhookSecret
from billing.ops.admin.columns import page_url
from billing.ops.models import SentMail
from config.worker.schedules import HOUSEKEEPING
from subscriptions.customers import email_change
from subscriptions.models import Gift
from tests.factories import AddressFactory
from tests.security import staff
from tests.security.dumping import readable_in
from tests.security.mailbox import latest_link
from tests.security.staff import CODE_PAGE, code_for, signs_in
from tests.subscriptions.admin.browsing import act, text
from tests.subscriptions.api.calling import as_token
from tests.subscriptions.customers.signing_in import (
    ask_for_code,
    codes_sent_to,
    enter,
    is_signed_in,
    signed_in,
)
from tests.subscriptions.portal.visitor import HOUSE, visit

NEW_KEY = "another-sample-key-that-is-no-more-secret-than-the-first"


@pytest.fixture
def roll(settings):
    def roll(*, fallback=True):
        settings.SECRET_KEY_FALLBACKS = [settings.SECRET_KEY] if fallback else []
        settings.SECRET_KEY = NEW_KEY

    return roll


@pytest.fixture
def owner(transactional_db):
    return staff.owner()


def gift_link(shop):
    shop.gift()
    shop.run_until_idle()
    return latest_link("gift")


@pytest.mark.parametrize("fallback", [True, False])
def test_a_paid_gifts_link_outlives_the_key_that_signed_it(shop, client, roll, fallback):
    url = gift_link(shop)

    roll(fallback=fallback)

    for altered in (url[:-3] + "/", url[:-1] + "a/", url.replace("gift-", "gift-%00")):
        assert client.get(altered).status_code == 404
    assert client.post(url, asdict(AddressFactory())).status_code == 303
    assert Gift.objects.get().subscription


def test_a_gifts_link_that_a_restored_database_never_saw_works_by_its_signature(shop, client, roll):
    url = gift_link(shop)
    Gift.objects.update(link_digests=[])

    roll()

    assert client.get(url).status_code == 200


def test_an_old_gift_link_still_ends_when_the_gift_is_readdressed(shop, owner_client, roll):
    url = gift_link(shop)
    roll()

    act(owner_client, Gift.objects.get(), "readdress", email="right@example.com", reason="Typo")

    assert Client().get(url).status_code == 404


def test_an_emailed_link_works_for_as_long_as_its_key_is_a_fallback(shop, roll, settings):
    shop.past_due()
    url = latest_link("pay")
    hosted = visit(url).press("Pay").stripe_url

    roll()

    assert visit(url).press("Pay").stripe_url == hosted
    settings.SECRET_KEY_FALLBACKS = []
    assert "Get a code by email" in visit(url).text


def test_what_people_are_in_the_middle_of_survives(shop, owner, roll):
    ada, ben = shop.subscription().customer, shop.subscription().customer
    waiting, review, api = ask_for_code(ada.email), visit(HOUSE).review(), as_token()
    email_change.begin(ben, "new@example.com")
    laptop = Client()
    secret = staff.key_shown(laptop, owner)

    roll()

    assert is_signed_in(enter(waiting, codes_sent_to(ada.email)[0]))
    assert review.pay().stripe_url
    assert api.get("subscriptions").status_code == 200
    email_change.confirm(ben, codes_sent_to("new@example.com")[0])
    assert ben.email == "new@example.com"
    laptop.post(CODE_PAGE, {"code": code_for(secret)})
    assert staff.is_in(laptop)


def test_a_session_that_is_used_moves_to_the_new_key_and_an_idle_one_ends(shop, roll, settings):
    email = shop.subscription().customer.email
    used, idle = signed_in(email), signed_in(email)

    roll()
    assert is_signed_in(used)
    settings.SECRET_KEY_FALLBACKS = []

    assert is_signed_in(used)
    assert idle.open("/account/").url.startswith("/sign-in/")


@pytest.mark.parametrize(
    "move",
    [lambda: import_string(HOUSEKEEPING)(), lambda: call_command("reencrypt")],
    ids=["by the worker", "by the command"],
)
def test_a_second_factor_moves_to_the_new_key_with_no_sign_in(owner, roll, settings, move):
    secret, recovery = staff.enrol(Client(), owner)
    roll()
    assert signs_in(Client(), owner, recovery[0])

    move()
    settings.SECRET_KEY_FALLBACKS = []

    assert signs_in(Client(), owner, code_for(secret, 1))
    assert signs_in(Client(), owner, recovery[1])
    assert not signs_in(Client(), owner, recovery[0])


@pytest.mark.slow
def test_the_webhooks_secret_moves_once_and_is_kept_while_no_key_opens_it(
    transactional_db, roll, settings, capsys, database_url
):
    old_key = settings.SECRET_KEY
    WebhookSecret.objects.create(pk="we_1", secret="whsec_sample")
    roll(fallback=False)
    with pytest.raises(CommandError, match="No key opens the webhook secret of we_1"):
        call_command("reencrypt")

    settings.SECRET_KEY_FALLBACKS = [old_key]
    call_command("reencrypt")
    call_command("reencrypt")
    settings.SECRET_KEY_FALLBACKS = []

    assert re.findall(r"moved to SECRET_KEY: (\d)", capsys.readouterr().out) == ["0", "1", "0"]
    assert WebhookSecret.objects.get().secret == "whsec_sample"
    assert "whsec_sample" not in readable_in(database_url)


def test_a_second_factor_that_no_key_opens_lets_nobody_in_and_says_what_to_do(
    owner, roll, settings, client
):
    old_key = settings.SECRET_KEY
    secret, recovery = staff.enrol(Client(), owner)
    roll(fallback=False)
    staff.give_password(client, owner)

    typed = (code_for(secret, 1), recovery[0], "")
    for page in [client.get(CODE_PAGE), *(client.post(CODE_PAGE, {"code": c}) for c in typed)]:
        assert page.status_code == 409
        assert "SECRET_KEY_FALLBACKS" in text(page)
        assert "nextbag reset_second_factor owner@example.com" in text(page)
    assert not staff.is_in(client)
    with pytest.raises(CommandError, match=r"No key opens the app key of owner@example\.com"):
        call_command("reencrypt")

    settings.SECRET_KEY_FALLBACKS = [old_key]
    assert signs_in(client, owner, recovery[0])


def test_after_a_lost_key_the_shop_carries_on_and_staff_enrol_again(shop, owner, roll, client):
    subscription = shop.past_due()
    staff.enrol(Client(), owner)
    first = shop.card_page(subscription)
    shop.jump(minutes=1)  # or it would be taken for a double click, and waited for

    roll(fallback=False)
    call_command("reset_second_factor", owner.email)
    staff.enrol(client, owner)
    second = shop.card_page(subscription)
    shop.sandbox.pay_checkout(second)
    shop.catch_up(minutes=5)

    assert second != first
    assert shop.charged(subscription) == [2300, 2300]
    for row in (subscription.customer, SentMail.objects.get(key__startswith="payment_failed")):
        assert client.get(page_url(row)).status_code == 200
    shop.assert_sound()
