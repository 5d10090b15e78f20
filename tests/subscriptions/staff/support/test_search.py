from importlib import import_module

from django.apps import apps
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from billing.models import Customer, EventReceipt
from billing.ops.admin.columns import admin_url, list_url, page_url
from billing.ops.db import bulk
from subscriptions.customers import email_change
from subscriptions.staff.support import search
from tests.billing.refunds.test_refunds import refund
from tests.factories import AddressFactory, ParcelFactory, SubscriptionFactory
from tests.shop import STAFF
from tests.subscriptions.admin.browsing import as_role, listed, text
from tests.subscriptions.staff.privacy.marks import erase


def test_whatever_a_ticket_says_finds_its_customer(shop):
    SubscriptionFactory()
    address = AddressFactory(
        name="Zoë O’Brien-Núñez",
        phone="+1 (617) 555-0142",
        city="Boston",
        region="MA",
        postcode="02134",
    )
    subscription = SubscriptionFactory(email="zoe@example.com", address=address)
    customer, card = subscription.customer, subscription.card
    invoice = shop.invoices(subscription).get()
    parcel = ParcelFactory(
        subscription=subscription, state="shipped", tracking_number="1Z999AA10123456784"
    )
    attempt = invoice.attempts.get()
    credit_note = refund(invoice, 100)
    shop.catch_up()
    credit_note.refresh_from_db()
    customer.cards.update(last4="1881")
    event = EventReceipt.objects.get(
        type="payment_intent.succeeded", owner=attempt.checkout.public_id
    )

    for typed in [
        *["zo", " ZOE  ", "Zoë", "Zoe\u0308", "nunez", "o'brien", "OBrien", "núñ zo"],
        *[
            "ZOE@example.com ",
            "zoe @example.com",
            "Zoë <zoe@example.com>",
            "mailto:zoe@example.com",
        ],
        *["617-555-0142", "6175550142", "+1 617 555 0142", "555 0142"],
        *["02134", "02134-1234", "1881", "•••• 1881", "\u200b1881"],
        *[invoice.number, invoice.number.lower().replace("-", " "), f"#{parcel.number}"],
        *["1z 999 aa1 01 2345 6784", str(credit_note), subscription.public_id.upper()],
        *[attempt.stripe_charge_id, f" {attempt.stripe_intent_id.upper()}", card.stripe_id],
        *[card.stripe_customer_id, attempt.checkout.stripe_id, credit_note.stripe_id],
        event.stripe_id,
    ]:
        assert search.customers(typed) == {customer.pk}, typed
    for typed in ["oe", "%", "_", "ada zoe", "pi_nothing", "a & !b | :*", ""]:
        assert search.customers(typed) == set(), typed

    support = as_role("Support")
    assert support.get(list_url(Customer, q="nunez")).url == page_url(customer)


def test_no_text_breaks_the_search(shop):
    known = {SubscriptionFactory().customer_id}

    @settings(max_examples=150)
    @given(st.text(max_size=30) | st.text("0123456789-_ @#:*&'\\INVpi", max_size=30))
    def finds_at_most_who_is_there(typed):
        assert search.customers(typed) <= known

    finds_at_most_who_is_there()


def found(client, typed):
    """The pages of the customers whom the search box finds."""
    page = client.get(list_url(Customer, q=typed))
    return {page.url} if page.status_code == 302 else set(map(page_url, listed(page)))


def test_what_is_pasted_from_a_ticket_finds_its_customer(shop):
    ada = AddressFactory(name="Ada O'Núñez", city="Boston", region="MA", postcode="02134")
    SubscriptionFactory(address=AddressFactory(name="Ada Other"))
    subscription = SubscriptionFactory(email="ada@example.com", address=ada)
    invoice, parcel = shop.invoices(subscription).get(), shop.shipments(subscription).get()
    support, hers = as_role("Support"), page_url(subscription.customer)
    finds_only_her = [
        *["ada@example.com.", "(ada@example.com)", "My email is ada@example.com, thanks!"],
        *[f"Invoice {invoice}", f"invoice no. {invoice.pk}", f"Where is {parcel}?"],
        f"The charge was {invoice.attempts.get().stripe_charge_id}.",
        *["nunez", "O'Nunez", "onunez", "o nunez", "Ada Núñez"],
        *["Ada Boston", "ada nunez, Boston MA", "Boston Ada", "Ada in Boston", "ada 02134"],
    ]

    assert [typed for typed in finds_only_her if found(support, typed) != {hers}] == []
    assert hers in found(support, f"order #{invoice.pk}") & found(support, f"Order {parcel.pk}")
    for typed in ["Ada Denver", "Boston", "unez", "invoice 987654", "bob@example.com."]:
        assert found(support, typed) == set(), typed
    Customer.objects.filter(pk=subscription.customer_id).update(name="Grace Payer")
    assert found(support, "grace boston") == found(support, "nunez boston") == {hers}


def test_a_former_email_finds_its_customer_and_is_exported_until_they_are_erased(shop):
    customer, owner = SubscriptionFactory(email="old@example.com").customer, as_role("Owner")
    for email in ("next@example.com", "new@example.com"):
        email_change.set_by_staff(customer, email, actor=STAFF, reason="They asked")
    customer.refresh_from_db()

    for typed in ("old@example.com", "NEXT@example.com.", "new@example.com"):
        assert found(owner, typed) == {page_url(customer)}, typed
    assert "Formerly next@example.com old@example.com" in text(owner.get(page_url(customer)))
    export = owner.post(admin_url(Customer, "export", customer.public_id)).json()
    assert [row["email"] for row in export["former_emails"]] == [
        "old@example.com",
        "next@example.com",
    ]

    erase(shop, customer)

    assert found(owner, "old@example.com") == found(owner, "next@example.com") == set()


def test_an_upgrade_finds_the_addresses_that_were_changed_before_it(shop):
    customer = SubscriptionFactory(email="old@example.com").customer
    email_change.set_by_staff(customer, "new@example.com", actor=STAFF, reason="They asked")
    apps.get_model("subscriptions", "FormerEmail").objects.all().delete()

    import_module("subscriptions.migrations.0008_former_emails").keep_former_emails(apps, None)

    assert search.customers("old@example.com") == {customer.pk}


def test_a_search_that_tries_every_way_reads_no_table_whole(shop):
    bulk.insert(Customer, [{"email": f"{n}@example.com", "name": "Bo"} for n in range(500)])
    SubscriptionFactory()
    with CaptureQueriesContext(connection) as queries:
        assert search.customers("old@example.com.") == search.customers("Zed Denver") == set()

    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")
        plans = []
        for query in queries:
            cursor.execute(f"EXPLAIN {query['sql']}")
            plans.append("\n".join(line for (line,) in cursor.fetchall()))

    assert [plan for plan in plans if "Seq Scan" in plan] == []
    for index in ("customer_name_words", "subscription_name_words", "formeremail_email"):
        assert any(index in plan for plan in plans), index
