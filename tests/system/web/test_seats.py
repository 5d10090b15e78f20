"""However many requests wait on Stripe or on mail, half of the web's threads serve other pages."""

import socket
from contextlib import contextmanager

import pytest
from django.http import HttpResponse
from django.urls import path

from billing import gateway
from billing.models import Checkout
from billing.ops.db import seats
from billing.ops.db.connections import hand_back
from config import urls
from config.demo.gameday.browser import Browser, Request
from config.demo.gameday.buyers import fill_in_order
from subscriptions import accounts
from tests.racing import in_thread
from tests.subscriptions.api.calling import Api, as_customer
from tests.subscriptions.api.test_signups import ORDER
from tests.subscriptions.portal.test_pay_link import emailed_link
from tests.subscriptions.portal.visitor import HOUSE, visit
from tests.system.servers import web
from tests.waiting import eventually

BUYERS, SEATS = 16, 8
NOT_CHARGED = "You have not been charged."
CHECKING = "don't pay again"
NEVER_GIVE_UP = {"NEXTBAG_PROVIDER_TIMEOUT": "100", "NEXTBAG_EMAIL_TIMEOUT": "100"}


def answered(requests):
    return [request.result() for request in requests if request.done()]


def test_with_checkout_hanging_buyers_who_press_pay_again_stall_no_page(
    shop, process_env, tmp_path
):
    variables = process_env | NEVER_GIVE_UP | {"NEXTBAG_CHECKOUTS_PER_HOUR": "1000"}
    with web(variables, tmp_path) as (_, url):
        browsers = [Browser(url, [], {}) for _ in range(BUYERS)]
        buyers = [(b, fill_in_order(b, f"buyer{n}@example.com")) for n, b in enumerate(browsers)]
        gate = shop.sandbox.hold(on="checkout.create", times=None)

        def all_press_pay():
            return [in_thread(lambda b=b, pay=pay: b.send(pay, "card")) for b, pay in buyers]

        presses = all_press_pay()
        eventually(lambda: len(answered(presses)) == BUYERS - SEATS)
        presses += all_press_pay() + all_press_pay()

        eventually(lambda: len(answered(presses)) == 3 * BUYERS - SEATS)
        assert {(r.status, r.says(NOT_CHARGED)) for r in answered(presses)} == {(503, True)}
        assert Browser(url, [], {}).send(Request("/"), "portal").status == 200

        # Those who were turned away have spoiled nothing for those who waited.
        gate.release()
        pages = {reply.location for press in presses if (reply := press.result(60)).status == 303}
        assert [shop.sandbox.pay_checkout(page) for page in pages] == ["paid"] * SEATS


def test_with_the_mail_server_hanging_customers_who_change_address_stall_no_page(
    shop, process_env, tmp_path, client
):
    sessions = []
    for _ in range(4):
        client.cookies.clear()
        client.force_login(accounts.user_for(shop.subscription().customer))
        sessions.append({name: cookie.value for name, cookie in client.cookies.items()})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        smtp = {"EMAIL_URL": f"smtp://127.0.0.1:{silent.getsockname()[1]}"}
        variables = process_env | NEVER_GIVE_UP | smtp | {"NEXTBAG_WEB_THREADS": "4"}
        with web(variables, tmp_path) as (_, url):
            browsers = [Browser(url, [], cookies) for cookies in sessions]
            forms = [(b, b.send(Request("/account/email/"), "portal")) for b in browsers]
            asks = [
                (b, form.press("Email me a code", email="new@example.com")) for b, form in forms
            ]
            sent = [in_thread(lambda b=b, ask=ask: b.send(ask, "portal")) for b, ask in asks]

            eventually(lambda: len(answered(sent)) == 2)
            assert all(reply.says("could not send an email") for reply in answered(sent))
            assert Browser(url, [], {}).send(Request("/"), "portal").status == 200


@contextmanager
def no_seat_free(shop, settings):
    """The only seat is held by another buyer, whose Checkout hangs."""
    settings.WEB_THREADS = 2
    gate = shop.sandbox.hold(on="checkout.create")
    other = in_thread(lambda: Api().post("subscriptions", ORDER))
    gate.wait_for_arrival()
    calls = len(shop.sandbox.calls())
    try:
        yield
        assert len(shop.sandbox.calls()) == calls
    finally:
        gate.release()
        other.result(30)


def test_a_buyer_with_no_seat_is_told_that_they_were_not_charged(shop, settings):
    subscription, review = shop.past_due(), visit(HOUSE).review()
    link, api = visit(emailed_link(shop, subscription)), as_customer(shop, subscription)

    with no_seat_free(shop, settings):
        for page in (review.pay(), link.press("Pay")):
            assert (page.status, NOT_CHARGED in page.text) == (503, True)
        for reply in (
            Api().post("subscriptions", ORDER),
            api.post(f"subscriptions/{subscription.public_id}/card-page", {}),
        ):
            assert (reply.status_code, NOT_CHARGED in reply.text) == (503, True)

    assert shop.sandbox.pay_checkout(review.pay().stripe_url) == "paid"
    assert shop.sandbox.pay_checkout(link.press("Pay").stripe_url) == "paid"


@pytest.mark.parametrize("what", ["signup", "unpaid box"])
def test_a_buyer_who_has_paid_and_gets_no_seat_is_never_told_otherwise(shop, settings, what):
    if what == "signup":
        press = visit(HOUSE).review().pay
    else:
        link = visit(emailed_link(shop, shop.past_due()))
        press = lambda: link.press("Pay")  # noqa: E731
    page = press().stripe_url
    back = Checkout.objects.latest("id").params["success_url"]
    shop.sandbox.pay_checkout(page)

    with no_seat_free(shop, settings):
        returned = visit(back).text
        assert CHECKING in returned
        assert NOT_CHARGED not in returned
        assert press().stripe_url == page

    assert "went through" in visit(back).text


def test_a_second_press_shares_the_first_ones_failure(shop):
    review = visit(HOUSE).review()
    gate = shop.sandbox.hold(on="checkout.create", after_effect=True)
    shop.sandbox.drop_reply(after="checkout.create")
    first = in_thread(review.twin().pay)
    gate.wait_for_arrival()
    second = in_thread(review.twin().pay)
    eventually(lambda: seats_taken() == 2)

    gate.release()

    assert (first.result(30).status, second.result(30).status) == (503, 503)
    assert len(shop.sandbox.calls("checkout.create")) == 1


def seats_taken():
    return SEATS - seats._seats(2 * SEATS)._value


def test_pressing_pay_through_an_outage_uses_none_of_the_workers_tries(shop):
    shop.sandbox.fail(status=503, on="cancel", times=None)
    subscription = shop.subscription(due=True, card="4000000000009995")
    shop.run("renewals")
    api, tries = as_customer(shop, subscription), shop.attempts(subscription).get().tries

    reply = api.post(f"subscriptions/{subscription.public_id}/card-page", {})

    assert CHECKING in reply.text
    assert shop.attempts(subscription).get().tries == tries


def careless_wait(request):
    hand_back("a long wait")


def careless_call(request):
    return HttpResponse(str(gateway.read_intent("pi_none")))


urlpatterns = [path("wait/", careless_wait), path("call/", careless_call), *urls.urlpatterns]


@pytest.mark.urls(__name__)
def test_a_request_that_would_wait_with_no_seat_raises(shop, client):
    with pytest.raises(seats.UnseatedWaitError, match="a long wait"):
        client.get("/wait/")


@pytest.mark.urls(__name__)
def test_a_call_from_any_view_needs_a_seat(shop, settings):
    with no_seat_free(shop, settings):
        assert "rate_limited" in Api().get("/call/").text
