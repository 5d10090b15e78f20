from billing.models import Attempt, Customer
from billing.ops.db import bulk
from tests.factories import InvoiceFactory, SubscriptionFactory


def test_a_long_list_stops_counting_and_its_last_page_can_be_reached(owner_client):
    bulk.insert(Customer, [{"email": f"{n}@example.com", "name": "Ada"} for n in range(10_060)])

    def page(**query):
        return owner_client.get("/admin/billing/customer/", query).text

    assert "over 10,000" in page() and "10059@example.com" in page()
    assert "10060" in page(p=200) and "over 10,000" not in page(p=200)
    assert ">0@example.com" in page(p=202)


def test_a_lists_search_finds_a_customers_rows_or_the_one_that_is_named(shop, owner_client):
    ada, _ = InvoiceFactory(declined=True), SubscriptionFactory()
    paid, declined = Attempt.objects.filter(invoice__customer=ada.customer).order_by("pk")

    def found(words):
        return set(owner_client.get("/admin/billing/attempt/", {"q": words}).context["cl"].queryset)

    assert found(ada.customer.email.upper()) == found(ada.public_id) == {paid, declined}
    assert found(paid.stripe_charge_id) == {paid}
    assert found("insufficient_funds") == {declined}
    assert found("nobody") == set()
