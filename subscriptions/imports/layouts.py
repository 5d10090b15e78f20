"""Which column of a file holds what."""

from dataclasses import dataclass, field

from billing.ops.files import tables
from billing.ops.files.tables import Table

MOST_BYTES = 400_000_000
MOST_ROWS = 600_000

# Nextbag's own layout, in the order of an export. Each has the other headers that we take for it.
OWN = {
    "email": "email_address customer_email shipping_email billing_email",
    "name": "full_name customer_name",
    "address1": "shipping_address_1 address address_line_1 street",
    "address2": "shipping_address_2 address_line_2",
    "city": "shipping_city town",
    "region": "shipping_state shipping_province state province",
    "postcode": "shipping_postcode shipping_zip zip zip_code postal_code",
    "country": "shipping_country country_code",
    "sku": "external_product_name product",
    "grind": "",
    "quantity": "qty",
    "price": "recurring_price unit_price",
    "cadence": "frequency",
    "next_renewal": "next_payment_date next_charge_date",
    "status": "subscription_status",
    "stripe_customer": "customer_stripe_id stripe_customer_id",
    "stripe_card": "stripe_payment_method_id",
    "old_id": "subscription_id",
    "line": "",
    "roast": "",
    "phone": "shipping_phone billing_phone",
    "currency": "order_currency currency_code",
    "shipping_method": "",
    "shipping_price": "order_shipping",
    "shipping_free_from": "",
    "anchor": "",
    "skipped": "",
    "paused_until": "",
    "ends_on": "end_date",
    "once": "",
    "next_price": "",
    "next_price_on": "",
    "boxes": "",
    "prepaid_percent": "",
    "boxes_owed": "",
    "owed_contents": "",
    "gift": "",
    "gift_for": "",
    "gift_from": "",
    "gift_message": "",
    "gift_asks_address": "",
    "discount_code": "",
    "discount": "",
    "discount_boxes": "",
    "credit": "",
}
# What other platforms split, or say in another way.
OTHERS = {
    "first_name": "shipping_first_name",
    "last_name": "shipping_last_name",
    "variant": "external_variant_name",
    "cadence_count": "billing_interval shipping_interval_frequency order_interval_frequency",
    "cadence_unit": "billing_period shipping_interval_unit_type order_interval_unit",
    "charge_count": "charge_interval_frequency",
    "charge_unit": "charge_interval_unit_type",
    "charges_left": "number_charges_until_expiration",
}
WOOCOMMERCE = """
    order_items billing_email billing_first_name billing_last_name billing_address_1
    billing_address_2 billing_city billing_state billing_postcode billing_country payment_method
    payment_method_post_meta payment_method_user_meta requires_manual_renewal
""".split()  # noqa: SIM905
DATES = ("next_renewal", "anchor", "paused_until", "ends_on", "next_price_on")
# A file needs one from each line.
NEEDED = [
    ("email",),
    ("name", "last_name"),
    ("address1",),
    ("city",),
    ("country",),
    ("sku", "order_items"),
    ("cadence", "cadence_unit"),
    ("next_renewal",),
]
# These have a default, which would be wrong if the file has them under a name that we don't know.
TO_CONFIRM = [("status",), ("price", "order_items")]


@dataclass(frozen=True)
class Options:
    # For a field, its header in the file. Empty if the file has none.
    columns: dict[str, str] = field(default_factory=dict)
    # For a product as the file names it: our SKU, roast and grind.
    products: dict[str, list[str]] = field(default_factory=dict)
    date_order: str = ""


def read(data: bytes, options: Options) -> Table:
    headers = {name: [name, *others.split()] for name, others in (OWN | OTHERS).items()}
    headers |= {name: [name] for name in WOOCOMMERCE}
    headers |= {name: [header] * bool(header) for name, header in options.columns.items()}
    return tables.read(data, headers, most_bytes=MOST_BYTES, most_rows=MOST_ROWS)


def is_woocommerce(table: Table) -> bool:
    return "order_items" in table.places


def name_of(table: Table) -> str:
    if is_woocommerce(table):
        return "WooCommerce Subscriptions"
    own = all(tables.plain(table.columns.get(x, "")) == tables.plain(x) for x, *_ in NEEDED)
    return "Nextbag's own" if own else "Another platform's: check the columns"
