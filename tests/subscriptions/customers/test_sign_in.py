import logging
import re
import threading
from datetime import timedelta

import pytest
from django.core import mail
from django.core.mail.backends.locmem import EmailBackend
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver

from billing.ops.models import OutboxMessage, SentMail, User
from config.worker.processes import free_port
from subscriptions import accounts
from subscriptions.customers import sign_in_mail
from tests.factories import UserFactory
from tests.racing import at_once
from tests.subscriptions.customers.signing_in import (
    WRONG_CODE,
    ask_for_code,
    codes_sent_to,
    enter,
    is_signed_in,
    signed_in,
)
from tests.subscriptions.portal.visitor import visit

ADA, NOBODY = "ada@example.com", "bob@example.com"


@pytest.fixture
def ada(shop):
    return shop.subscription(email=ADA).customer


def test_a_code_signs_a_customer_in_with_no_worker_running(ada):
    page = ask_for_code("  ADA@Example.com ", visit("/account/email/"))
    [code] = codes_sent_to(ADA)
    assert not User.objects.exists()

    page = enter(page, " " + code.lower().replace("-", "\u00a0 "))

    assert (page.url, page.status) == ("/account/email/", 200)
    assert ADA in page.text
    assert code in mail.outbox[0].alternatives[0].content
    assert page.client.session.get_expiry_age() > timedelta(days=89).total_seconds()


def test_next_never_leads_to_another_site(ada):
    page = signed_in(ADA, visit("/sign-in/?next=//elsewhere.example/"))

    assert page.url.startswith("/account/")


def test_a_customer_and_a_stranger_get_the_same_pages_for_the_same_work(ada):
    accounts.user_for(ada)

    def story(email):
        pages = [visit("/sign-in/")]
        with CaptureQueriesContext(connection) as queries:
            for _ in range(5):
                pages.append(ask_for_code(email, pages[0]))
                pages.append(enter(pages[-1], WRONG_CODE))
            pages.append(ask_for_code(email, pages[0]))
        assert not [q for q in queries if re.search("billing_customer|ops_user", q["sql"])]
        return [(page.status, page.url, page.text.replace(email, "")) for page in pages]

    known, unknown = story(ADA), story(NOBODY)

    assert known == unknown
    assert known[-1][0] == 429
    assert (len(codes_sent_to(ADA)), codes_sent_to(NOBODY)) == (5, [])


class SlowBackend(EmailBackend):
    gate = threading.Event()
    held_a_connection = None

    def send_messages(self, messages):
        SlowBackend.held_a_connection = connection.connection is not None
        assert self.gate.wait(30)
        return super().send_messages(messages)


def test_neither_the_page_nor_a_connection_waits_for_the_mail_server(ada, settings):
    settings.EMAIL_BACKEND = f"{__name__}.SlowBackend"

    page = ask_for_code(ADA)

    assert "Check your email" in page.text
    assert mail.outbox == []
    SlowBackend.gate.set()
    assert len(codes_sent_to(ADA)) == 1
    assert SlowBackend.held_a_connection is False


def test_a_mail_server_that_is_down_is_logged_and_breaks_no_page(ada, settings, caplog):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()

    page = ask_for_code(ADA)
    sign_in_mail.wait_until_sent()

    assert page.status == 200
    assert "code_not_sent" in caplog.text


def test_staff_can_read_the_code_nowhere(shop, ada, caplog):
    caplog.set_level(logging.DEBUG)
    signed_in(ADA)
    shop.run_until_idle()

    kept = [*SentMail.objects.values(), *OutboxMessage.objects.values()]
    assert kept
    assert codes_sent_to(ADA)[0] not in repr(kept) + caplog.text


def test_three_wrong_guesses_spend_the_code(ada):
    page = ask_for_code(ADA)

    assert enter(page, WRONG_CODE).error("code")
    enter(page, "é☕")
    assert "Ask for a new one" in enter(page, WRONG_CODE).text
    assert not is_signed_in(enter(page, codes_sent_to(ADA)[0]))


def test_simultaneous_guesses_each_count(ada):
    page = ask_for_code(ADA)

    at_once(*[lambda tab=tab: enter(tab, WRONG_CODE) for tab in [page.twin() for _ in range(4)]])

    assert not is_signed_in(enter(page, codes_sent_to(ADA)[0]))


def test_a_code_works_once_and_only_in_the_browser_that_asked(ada):
    page, other = ask_for_code(ADA), ask_for_code(NOBODY)
    before = page.twin()
    [code] = codes_sent_to(ADA)

    assert not is_signed_in(enter(other, code))
    assert is_signed_in(enter(page, code))
    assert not is_signed_in(enter(before, code))


def test_a_code_expires(ada, settings):
    page = ask_for_code(ADA)
    settings.ACCOUNT_LOGIN_BY_CODE_TIMEOUT = -1

    page = enter(page, codes_sent_to(ADA)[0])

    assert "has expired" in page.text
    assert not is_signed_in(page)


def test_sending_it_again_does_not_spoil_the_first_email(ada):
    page = ask_for_code(ADA).press("Send it again")

    first, _ = codes_sent_to(ADA)
    assert is_signed_in(enter(page, first))


def test_one_address_cannot_ask_without_end_whatever_it_forwards(shop, client, settings):
    settings.TRUSTED_PROXIES = 1

    def ask(n, address):
        headers = {"X-Forwarded-For": f"192.0.2.{n}, {address}"}
        return client.post("/sign-in/", {"email": f"{n}@example.com"}, headers=headers).status_code

    assert [ask(n, "203.0.113.1") for n in range(31)] == [303] * 30 + [429]
    assert ask(31, "203.0.113.2") == 303


@pytest.mark.parametrize("typed", ["", "ada", "a\0@example.com", "a@b.co\nBcc: c@d.co", "a" * 9999])
def test_a_bad_address_gets_a_message_on_its_field(shop, typed):
    page = ask_for_code(typed)

    assert page.status == 400
    assert page.error("email")


def test_staff_get_no_code_and_keep_their_password(shop, client):
    User.objects.create_superuser("owner@example.com", "correct horse")

    ask_for_code("owner@example.com")
    client.post("/admin/login/", {"username": "Owner@example.com", "password": "correct horse"})

    assert codes_sent_to("owner@example.com") == []
    assert client.get("/admin/login/code/").status_code == 200


def test_an_owner_who_subscribes_signs_in_as_a_customer_and_no_more(shop):
    owner = UserFactory(email="owner@example.com", is_superuser=True)
    shop.subscription(email=owner.email)
    page = visit("/")
    page.client.force_login(owner)

    page = page.open("/account/")
    assert "signed in to the admin" in page.text
    page = signed_in(owner.email, page)

    assert is_signed_in(page)
    assert page.open("/admin/").url.startswith("/admin/login/")
    assert User.objects.get(pk=owner.pk).password == owner.password


def test_a_customers_user_is_not_in_the_staff_list(ada, owner_client):
    user = accounts.user_for(ada)

    assert user.email not in owner_client.get("/admin/ops/user/").text
    assert owner_client.get(f"/admin/ops/user/{user.pk}/password/").status_code == 404


def test_a_code_session_never_becomes_an_admin_session(ada):
    page = signed_in(ADA)

    User.objects.update(is_staff=True, is_superuser=True)

    assert page.open("/admin/").url.startswith("/admin/login/")
    page = signed_in(ADA)
    assert is_signed_in(page)
    assert page.open("/admin/").url.startswith("/admin/login/")


def test_only_a_post_signs_out(ada):
    page = signed_in(ADA)

    assert page.client.get("/sign-out/").status_code == 405
    assert is_signed_in(page)
    assert not is_signed_in(page.press("Sign out"))


def test_none_of_allauths_views_is_served():
    views = [view for view in get_resolver().reverse_dict if callable(view)]

    assert views
    assert not [view for view in views if view.__module__.startswith("allauth")]
