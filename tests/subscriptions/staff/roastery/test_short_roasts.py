from datetime import date

from django.core import mail

from subscriptions.catalog.order_checks import OrderItem
from subscriptions.models import Product
from tests.subscriptions.admin.browsing import act, as_role
from tests.subscriptions.staff.roastery.day import ask, confirm, do, released

TWO_SIZES = [
    OrderItem(sku=sku, roast="medium", grind="filter") for sku in ("HOUSE-340", "HOUSE-907")
]
DECAF = {"items": (OrderItem(sku="DECAF-340", grind="filter"),)}


def told():
    return sorted(sent.to[0] for sent in mail.outbox if "paid box" in sent.subject)


def house():
    return Product.objects.get(name="House Blend").pk


def test_a_substitution_reaches_the_unpacked_parcels_with_one_email_each(shop):
    both, packed, decaf = released(shop, {"items": tuple(TWO_SIZES)}, {}, DECAF)
    warehouse = as_role("Warehouse")
    act(warehouse, packed, "pack")
    huila = Product.objects.get(name="Colombia Huila").pk

    typed = {"coffee": house(), "substitute": huila, "reason": "Short roast"}
    preview = ask(warehouse, both.roast_day, "substitute", **typed)
    for _ in range(2):
        confirm(warehouse, preview)
    shop.run_until_idle()

    assert [line.packed_sku for line in both.lines.all()] == ["HUILA-340", "HUILA-907"]
    assert [parcel.lines.get().packed_sku for parcel in (packed, decaf)] == ["", ""]
    assert told() == [both.customer.email]
    shop.assert_sound()


def test_the_latest_parcels_are_postponed_and_their_payment_is_read_again(shop):
    first, second, third = released(shop, {}, {}, {})
    do(as_role("Warehouse"), first.roast_day, "postpone", coffee=house(), most=2, reason="Short")
    shop.run_until_idle()
    assert told() == sorted([second.customer.email, third.customer.email])
    shop.sandbox.refund(third.invoice.attempts.get().stripe_charge_id)

    shop.catch_up(days=3)

    for parcel in (first, second, third):
        parcel.refresh_from_db()
    assert [(p.roast_day.on, p.state) for p in (first, second, third)] == [
        (date(2027, 1, 18), "released"),
        (date(2027, 1, 21), "released"),
        (date(2027, 1, 21), "held"),
    ]
    shop.assert_sound()
