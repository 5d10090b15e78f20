from base64 import b64encode
from urllib.parse import quote

from django.db import connection
from django.test.utils import CaptureQueriesContext

from billing.models import LedgerEntry
from billing.ops import clock
from tests.factories import AddressFactory, SubscriptionFactory
from tests.subscriptions.api.calling import WAREHOUSE, as_customer, as_token, bad_fields, refusal

LISTS = ["subscriptions", "cards", "invoices", "parcels"]


def test_a_customer_lists_their_own_rows_and_a_storefront_finds_them_by_email(shop):
    mine, other = SubscriptionFactory(email="ada@example.com"), SubscriptionFactory()
    api, storefront = as_customer(shop, mine), as_token()

    [customer] = storefront.read("customers?email=ADA@example.com")["results"]

    assert customer == api.read("me") == storefront.read(f"customers/{customer['id']}")
    assert storefront.ids("customers?email=nobody@example.com") == []
    assert bad_fields(storefront.get("customers")) == ["email"]
    for path in LISTS:
        assert len(api.ids(path)) == 1 < len(storefront.ids(path))
        assert storefront.ids(f"{path}?customer={customer['id']}") == api.ids(path)
        assert api.get(f"{path}?customer={other.customer.public_id}").status_code == 404
    for path in ["invoices", "parcels"]:
        assert storefront.ids(f"{path}?subscription={mine}") == api.ids(path)
        assert api.get(f"{path}?subscription={other}").status_code == 404
    assert api.ids("subscriptions?state=past_due") == api.ids("invoices?state=open") == []


def test_an_invoice_has_its_lines_taxes_and_parcels(shop):
    address = AddressFactory(city="Nashville", region="TN", postcode="37201")
    api = as_customer(shop, SubscriptionFactory(address=address))

    [invoice] = api.read("invoices")["results"]

    assert invoice == api.read(f"invoices/{invoice['id']}")
    assert [line["amount"] for line in invoice["lines"]] == [1800, 500]
    assert [(tax["percent"], tax["amount"]) for tax in invoice["taxes"]] == [("6.7500", 155)]
    assert (invoice["state"], invoice["total"]) == ("paid", 2455)
    assert invoice["parcels"] == api.ids("parcels")


def test_no_lists_query_count_grows_with_its_rows(shop, monkeypatch):
    monkeypatch.setattr(clock, "CACHE_SECONDS", 3600)
    api = as_customer(shop, SubscriptionFactory(email="ada@example.com"))
    api.get("me")

    def count(path):
        with CaptureQueriesContext(connection) as queries:
            rows = api.ids(path)
        return len(rows), len(queries)

    few = [count(path) for path in LISTS]
    for _ in range(3):
        SubscriptionFactory(email="ada@example.com")

    assert [count(path) for path in LISTS] == [(4, queries) for _, queries in few]


def test_pages_neither_repeat_nor_miss_a_row_while_more_arrive(shop):
    made = [SubscriptionFactory().public_id for _ in range(3)]
    api = as_token()

    first = api.read("subscriptions?limit=2")
    SubscriptionFactory()
    second = api.read(first["next"])

    assert [row["id"] for row in first["results"] + second["results"]] == made[::-1]
    assert second["next"] is None
    assert api.ids(second["previous"]) == made[:0:-1]


def test_a_bad_query_gets_a_message_on_its_parameter(shop):
    api = as_token()
    cursors = [b"p=x", b"p=", b"p=%00", b"p=" + b"9" * 99, b"o=-1"]

    for query in [
        *(f"cursor={quote(b64encode(cursor))}" for cursor in cursors),
        *["cursor=é", "limit=0", "limit=101", "state=lost", "roast_on=2027-02-30", "customer=%00"],
        "status=released",
    ]:
        assert bad_fields(api.get(f"parcels?{query}")) == [query.partition("=")[0]]


def test_a_warehouse_ships_only_what_is_released_and_only_once(shop):
    subscription, warehouse = SubscriptionFactory(), as_token(WAREHOUSE)
    ship = f"parcels/{shop.shipments(subscription).get().public_id}/ship"
    tracking = {"carrier": "UPS", "tracking_number": "1Z-SAMPLE"}

    assert warehouse.ids("parcels?state=released") == []
    assert refusal(warehouse.post(ship, tracking)) == (409, "not_released")
    shop.live(3)
    assert warehouse.ids("parcels?state=released&roast_on=2027-01-21") == []
    assert len(warehouse.ids("parcels?state=released&roast_on=2027-01-18")) == 1
    entries = LedgerEntry.objects.count()

    shipped = warehouse.post(ship, tracking, key="k").json()

    assert warehouse.post(ship, tracking, key="k").json() == shipped
    assert refusal(warehouse.post(ship, {"carrier": "DHL"})) == (409, "already_shipped")
    assert LedgerEntry.objects.count() == entries + 1
    assert as_customer(shop, subscription).read("parcels")["results"] == [shipped]
    assert (shipped["state"], shipped["tracking_url"][-9:]) == ("shipped", "1Z-SAMPLE")


def test_a_warehouse_sees_no_money_or_account(shop):
    SubscriptionFactory()

    seen = as_token(WAREHOUSE).get("parcels").text

    assert "1 Sample Street" in seen
    for private in ["price", "1800", "total", "@", "customer-", "subscription-", "invoice-"]:
        assert private not in seen
