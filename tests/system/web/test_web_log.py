"""No line from the web process or a shipped proxy holds what a visitor typed or was sent."""

import json

import pytest
from django.test import Client

from config.worker.processes import free_port
from tests.factories import UserFactory
from tests.system.servers import sql, web
from tests.system.web.proxies import Front, caddy, nginx
from tests.waiting import eventually

pytestmark = pytest.mark.slow

SEARCH = "/admin/billing/customer/?q=Zelda+Sample"
ADDRESSES = [
    SEARCH,
    "/admin/login/?next=/admin/billing/customer/%3Fq%3DZelda",
    "/admin/billing/customer/Zelda/change/",
    "/?Zelda",
    "/zelda@example.com",
    "/people/Zelda Sample/",
    "/pay/Zelda/",
    "/gift/Zelda/and/more",
    "/checkout/return/signup-ze2daze2daze2daa/",
    "/api/v1/subscriptions/Zelda/?search=Zelda",
]


def lines_about_zelda(log):
    return [
        line for line in log.read_text().lower().splitlines() if "zelda" in line or "ze2" in line
    ]


@pytest.fixture
def served(shop, process_env, tmp_path):
    """The web process, with the owner's browser signed in to it."""
    client = Client()
    client.force_login(UserFactory(is_staff=True, is_superuser=True))
    with web(process_env, tmp_path) as (serve, url):
        front = Front(url, serve.log)
        owner = front.browser()
        owner.cookies.update(
            {"sessionid": client.cookies["sessionid"].value, "csrftoken": "a" * 32}
        )
        yield front, owner


def test_a_request_is_logged_by_its_route_alone(shop, served):
    front, owner = served
    customer = shop.subscription().customer
    headers = {"User-Agent": "Zelda's browser", "Referer": front.url + SEARCH}

    for address in [*ADDRESSES, f"/admin/billing/customer/{customer.public_id}/change/"]:
        owner.get(front.url + address, headers=headers)
    owner.post(front.url + "/pay/Zelda/", headers={"Origin": "http://zelda.example"})
    owner.get(front.url + SEARCH, headers={"Host": "zelda.example"})
    for malformed in [b"GET /?q=Zelda Sample HTTP/1.1\r\n\r\n", b"GET / HTTP/1.1\r\nZelda\r\n\r\n"]:
        with front.connect() as client:
            client.sendall(malformed)
            assert client.recv(12) == b"HTTP/1.1 400"

    assert lines_about_zelda(front.log) == []
    lines = [json.loads(line) for line in front.log.read_text().splitlines()]
    assert {
        "GET /admin/billing/customer/",
        f"GET /admin/billing/customer/{customer.public_id}/change/",
        "GET /pay/[redacted]/",
        "GET [no such page]",
    } <= {line.get("request") for line in lines}
    assert "Forbidden: Origin checking failed" in [line["event"] for line in lines]


def test_a_failure_is_logged_with_its_place_and_without_its_values(served):
    front, owner = served
    form = {"csrfmiddlewaretoken": "a" * 32}
    # PostgreSQL quotes the whole of a row that it refuses.
    sql("ALTER TABLE subscriptions_import ADD CONSTRAINT nothing_fits CHECK (false)")
    try:
        page = owner.post(
            f"{front.url}/admin/subscriptions/import/upload/?for=Zelda",
            data=form,
            files={"file": ("Zelda.csv", b"email\n")},
        )
    finally:
        sql("ALTER TABLE subscriptions_import DROP CONSTRAINT nothing_fits")

    assert page.status_code == 500
    assert lines_about_zelda(front.log) == []
    assert "CheckViolation: nothing_fits" in front.log.read_text()
    assert "in upload" in front.log.read_text()


@pytest.mark.parametrize("proxy", [caddy, nginx])
def test_a_proxy_logs_a_failure_without_the_address(proxy):
    with proxy(f"http://127.0.0.1:{free_port()}") as front:  # the shop is down
        for address in ADDRESSES:
            page = front.browser().get(front.url + address, headers={"Referer": front.url + SEARCH})
            assert page.status_code == 502

        eventually(lambda: front.log.read_text().count("502") >= len(ADDRESSES))
        assert lines_about_zelda(front.log) == []
