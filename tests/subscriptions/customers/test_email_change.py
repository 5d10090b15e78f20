import pytest
from django.core import mail
from django.core.exceptions import ValidationError

from billing.models import Customer
from billing.ops.models import AuditEntry, SentMail
from billing.payments import checkouts
from config.worker.processes import free_port
from subscriptions.customers import email_change
from subscriptions.sales import signups
from tests.factories import OrderFactory
from tests.racing import at_once
from tests.subscriptions.customers.signing_in import (
    WRONG_CODE,
    ask_for_code,
    codes_sent_to,
    enter,
    is_signed_in,
    signed_in,
)

OLD, NEW = "ada@example.com", "new@example.com"


@pytest.fixture
def ada(shop):
    return shop.subscription(email=OLD).customer


@pytest.fixture
def page(ada):
    return signed_in(OLD).open("/account/email/")


def confirm(page, code):
    return page.press("Change my email", {"code": code})


def email_of(customer):
    return Customer.objects.get(pk=customer.pk).email


def test_the_email_changes_once_the_new_address_is_proved(shop, ada, page):
    page = ask_for_code(" New@Example.com ", page)
    assert email_of(ada) == OLD
    [code] = codes_sent_to(NEW)

    page = confirm(page, code.lower())
    shop.run_until_idle()

    assert f"Your email address is now {NEW}" in page.text
    assert [m.to for m in mail.outbox if "has been changed" in m.subject] == [[OLD]]
    assert "@" not in repr(AuditEntry.objects.values().get(action="email_changed"))
    assert code not in repr(list(SentMail.objects.values()))
    assert is_signed_in(signed_in(NEW))


def test_other_devices_and_codes_sent_to_the_old_address_stop_working(ada, page):
    other_device, waiting = signed_in(OLD), ask_for_code(OLD)

    confirm(ask_for_code(NEW, page), codes_sent_to(NEW)[0])

    assert is_signed_in(page)
    assert not is_signed_in(other_device)
    assert not is_signed_in(enter(waiting, codes_sent_to(OLD)[-1]))


def test_a_taken_address_is_owned_up_to_only_after_its_code(shop, ada, page):
    shop.subscription(email="bob@example.com")

    free, taken = ask_for_code(NEW, page), ask_for_code("bob@example.com", page)

    assert free.text.replace(NEW, "bob@example.com") == taken.text
    assert confirm(taken, WRONG_CODE).error("code") == email_change.WRONG
    assert confirm(taken, codes_sent_to("bob@example.com")[0]).error("code") == email_change.TAKEN
    assert email_of(ada) == OLD


def test_double_clicks_send_one_code_and_make_one_change(ada, page):
    at_once(*[lambda tab=tab: ask_for_code(NEW, tab) for tab in (page.twin(), page.twin())])
    [code] = codes_sent_to(NEW)
    page = page.open("/account/email/")

    tabs = at_once(*[lambda tab=tab: confirm(tab, code) for tab in (page.twin(), page.twin())])

    assert all(NEW in tab.text for tab in [*tabs, confirm(page, code)])
    assert AuditEntry.objects.filter(action="email_changed").count() == 1


def test_of_two_customers_who_race_for_an_address_one_gets_it(shop, ada):
    bob = shop.subscription(email="bob@example.com").customer
    for customer in (ada, bob):
        email_change.begin(customer, NEW)

    def refusal(customer, code):
        try:
            email_change.confirm(customer, code)
        except ValidationError as error:
            return error.messages[0]

    first, second = codes_sent_to(NEW)
    refusals = at_once(lambda: refusal(ada, first), lambda: refusal(bob, second))

    assert set(refusals) == {None, email_change.TAKEN}


def test_three_wrong_guesses_spend_the_code(ada, page):
    page = ask_for_code(NEW, page)
    for _ in range(3):
        confirm(page, WRONG_CODE)

    assert confirm(page, codes_sent_to(NEW)[0]).error("code") == email_change.SPENT
    assert email_of(ada) == OLD


def test_a_customer_cannot_send_codes_without_end(page):
    statuses = [ask_for_code(f"{n}@example.com", page).status for n in range(6)]

    assert statuses == [200] * 5 + [429]
    assert codes_sent_to("5@example.com") == []


@pytest.mark.parametrize("typed", ["ADA@example.com", "a\0@example.com", "\ud800@example.com"])
def test_a_bad_address_is_refused_on_its_field(ada, typed):
    with pytest.raises(ValidationError) as refused:
        email_change.begin(ada, typed)

    assert list(refused.value.message_dict) == ["email"]


def test_a_mail_server_that_is_down_is_owned_up_to(page, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()

    page = ask_for_code(NEW, page)

    assert page.error("email") == email_change.UNSENT
    assert "We have sent a code" not in page.text


def test_a_checkout_left_open_under_the_old_address_joins_the_same_account(shop, ada):
    guests = signups.freeze(OrderFactory(email=OLD), key="guest")
    url = signups.checkout_url(guests)
    own = signups.freeze(OrderFactory(email=OLD), key="own", customer=ada)
    email_change.begin(ada, NEW)
    email_change.confirm(ada, codes_sent_to(NEW)[0])

    own.refresh_from_db()
    for signup, hosted in ((guests, url), (own, signups.checkout_url(own))):
        shop.sandbox.pay_checkout(hosted)
        checkouts.read(signup.checkouts.get())

    assert own.checkouts.get().email == NEW
    assert Customer.objects.get().subscriptions.count() == 3
