from hypothesis import given, settings
from hypothesis import strategies as st

from billing.models import Customer, EventReceipt
from billing.ops.admin.columns import list_url, page_url
from subscriptions.staff.support import search
from tests.billing.refunds.test_refunds import refund
from tests.factories import AddressFactory, ParcelFactory, SubscriptionFactory
from tests.subscriptions.admin.browsing import as_role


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
