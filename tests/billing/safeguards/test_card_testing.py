import pytest
from django.test import RequestFactory

from billing.models import Checkout
from billing.ops.web.clients import address_of
from billing.ops.web.limits import Limit, LimitReachedError
from tests.racing import at_once
from tests.subscriptions.portal.visitor import HOUSE, visit


@pytest.fixture(autouse=True)
def two_an_hour(settings):
    settings.CHECKOUTS_PER_HOUR = 2


def review(forwarded=""):
    page = visit(HOUSE).review()
    page.client.defaults["HTTP_X_FORWARDED_FOR"] = forwarded
    return page


def test_a_page_too_many_is_a_429_that_says_nothing_was_charged(shop):
    pages = [review(f"192.0.2.{n}").pay() for n in range(3)]

    assert [page.status for page in pages] == [303, 303, 429]
    assert "try again in 60 minutes. You have not been charged." in pages[2].text
    assert 0 < int(pages[2].response["Retry-After"]) <= 3600
    assert Checkout.objects.exclude(stripe_id="").count() == 2
    assert Checkout.objects.filter(state="open").count() == 2


def test_behind_a_proxy_each_client_has_its_own_limit(shop, settings):
    settings.TRUSTED_PROXIES = 1

    assert [review(f"192.0.2.{n}, 203.0.113.1").pay().status for n in range(3)] == [303, 303, 429]
    assert review("203.0.113.2").pay().status == 303


def test_double_clicks_and_reloads_count_once(shop, settings):
    settings.CHECKOUTS_PER_HOUR = 1
    page = review()

    clicks = [*at_once(page.twin().pay, page.twin().pay), page.pay()]

    assert len({click.stripe_url for click in clicks}) == 1


def test_a_buyer_who_has_paid_is_told_so_even_at_the_limit(shop, settings):
    settings.CHECKOUTS_PER_HOUR = 1
    page = review()
    shop.sandbox.pay_checkout(page.pay().stripe_url)

    assert "Your payment went through" in page.pay().text


def test_trying_again_through_an_outage_uses_nothing_up(shop, settings):
    page = review()
    sandbox, settings.PROVIDER_API_BASE = settings.PROVIDER_API_BASE, "http://127.0.0.1:0"
    assert [page.pay().status for _ in range(3)] == [503] * 3

    settings.PROVIDER_API_BASE = sandbox

    assert page.pay().status == 303


def test_work_outside_a_request_is_not_limited(shop):
    assert {shop.subscription().state for _ in range(3)} == {"active"}


def test_a_limit_holds_for_simultaneous_requests(transactional_db):
    def allowed():
        try:
            Limit("sample", 3).spend("someone")
        except LimitReachedError:
            return False
        return True

    assert sum(at_once(*[allowed] * 8)) == 3


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "192.0.2.1, 203.0.113.9", "203.0.113.9"),
        (2, "192.0.2.1, 203.0.113.9, 10.0.0.1", "203.0.113.9"),
        (2, "192.0.2.1", "127.0.0.1"),
        (1, "nonsense", "127.0.0.1"),
        (1, "203.0.113.9:4711", "203.0.113.9"),
        (1, "::ffff:203.0.113.9", "203.0.113.9"),
        (1, "2001:db8:1:2:3:4:5:6", "2001:db8:1:2::"),
        (1, "[2001:db8:1:2::9]:4711", "2001:db8:1:2::"),
    ],
)
def test_only_what_our_own_proxies_saw_is_believed(settings, proxies, forwarded, address):
    settings.TRUSTED_PROXIES = proxies

    assert address_of(RequestFactory().get("/", headers={"X-Forwarded-For": forwarded})) == address
