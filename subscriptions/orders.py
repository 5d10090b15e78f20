"""Checks what a buyer asked for against the catalog. The form and the API both come here.

Errors are keyed by field: `cadence`, `shipping_method`, an address field, or `items.0.grind`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from hashlib import sha256

from django.core.exceptions import ValidationError
from django.db.models import Q

from billing import money
from billing.address import Address
from billing.ops.models import Shop
from subscriptions import quotes
from subscriptions.models import Cadence, Grind, Item, Product, ShippingMethod, Variant
from subscriptions.models.rates import methods_for
from subscriptions.models.subscription import MAX_ITEMS, MAX_QUANTITY
from subscriptions.quotes import Quote
from subscriptions.schedule import Interval
from subscriptions.typed_text import longest

TOO_DEAR = "This comes to more than a card can be charged at once."


@dataclass(frozen=True, kw_only=True)
class OrderItem:
    sku: str
    # By name, in any letter case. Either may be empty where there is nothing to choose.
    roast: str = ""
    grind: str = ""
    quantity: int = 1


@dataclass(frozen=True, kw_only=True)
class Order:
    email: str
    address: Address
    items: tuple[OrderItem, ...]
    cadence: str
    # A method's public id. Empty for the cheapest delivery.
    shipping_method: str = ""
    # What the buyer was shown, if known. The order is refused if either has changed since.
    expected_total: int | None = None
    expected_terms: str | None = None

    def fingerprint(self) -> str:
        return sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class CheckedOrder:
    address: Address
    interval: Interval
    selections: list[Item]
    method: ShippingMethod
    quote: Quote


def check(shop: Shop, order: Order) -> CheckedOrder:
    """Price an order, or raise one ValidationError with all that is wrong with it."""
    errors: dict[str, list[str]] = {}
    if not 1 <= len(order.items) <= MAX_ITEMS:
        raise ValidationError({"items": f"Choose from 1 to {MAX_ITEMS} items."})
    selections = []
    for index, item in enumerate(order.items):
        with _collecting(errors, prefix=f"items.{index}."):
            selections.append(select(item))
    with _collecting(errors):
        interval = offered_interval(order.cadence)
    with _collecting(errors):
        address = checked_address(order.address)
        method = shipping_method(address, order.shipping_method)
    if errors:
        raise ValidationError(errors)
    quote = quotes.quote(shop, selections=selections, address=address, method=method)
    if quote.bill.total > money.MAXIMUM_CHARGE:
        raise ValidationError({"items": TOO_DEAR})
    return CheckedOrder(address, interval, selections, method, quote)


def select(item: OrderItem, *, instead_of: Item | None = None) -> Item:
    """An unsaved item at the catalog's price.

    A subscriber can keep what they have, `instead_of`, at its agreed price, even if it is no
    longer on sale.
    """
    on_sale = Q(offered=True, product__status=Product.Status.AVAILABLE)
    variants = Variant.objects.filter(on_sale | Q(pk=instead_of.variant_id if instead_of else None))
    variant = variants.select_related("product").filter(sku__iexact=item.sku.strip()).first()
    if variant is None:
        raise ValidationError({"sku": "This coffee is not on sale. Choose another."})
    errors = {}
    if not 1 <= item.quantity <= MAX_QUANTITY:
        errors["quantity"] = f"Choose from 1 to {MAX_QUANTITY}."
    chosen = {}
    same = instead_of if instead_of and instead_of.variant_id == variant.pk else None
    roasts = [*variant.product.roasts.all(), same.roast if same else None]
    grinds = [*Grind.objects.filter(offered=True), instead_of.grind if instead_of else None]
    for field, options in (("roast", roasts), ("grind", grinds * variant.product.is_coffee)):
        by_name = {_plain(option.name): option for option in options if option}
        wanted = _plain(getattr(item, field))
        if wanted in by_name or (len(by_name) == 1 and not wanted):
            chosen[field] = by_name[wanted or next(iter(by_name))]
        elif by_name:
            names = ", ".join(option.name for option in by_name.values())
            errors[field] = f"Choose a {field} for {variant.product}: {names}."
    if errors:
        raise ValidationError(errors)
    price = same.unit_price if same else variant.price
    return Item(variant=variant, quantity=item.quantity, unit_price=price, **chosen)


def offered_interval(cadence: str) -> Interval:
    offered = [row.interval for row in Cadence.objects.all()]
    try:
        if (interval := Interval.parse(cadence)) in offered:
            return interval
    except ValueError:
        pass
    raise ValidationError({"cadence": f"Choose how often: {', '.join(map(str, offered))}."})


def shipping_method(address: Address, public_id: str) -> ShippingMethod:
    methods = methods_for(address)
    if not methods:
        raise ValidationError({"country": "We don't ship to this place yet."})
    for method in methods:
        if public_id in ("", method.public_id):
            return method
    raise ValidationError({"shipping_method": "This method is not offered for this address."})


def checked_address(typed: Address) -> Address:
    address = typed.checked()
    # Putting an address in its standard form can lengthen it: ß becomes SS.
    if too_long := [name for name, text in asdict(address).items() if len(text) > longest(name)]:
        raise ValidationError(dict.fromkeys(too_long, "This is too long."))
    return address


def _plain(name: str) -> str:
    """A link may spell `Whole bean` as `whole-bean`."""
    return " ".join(name.casefold().replace("-", " ").replace("_", " ").split())


@contextmanager
def _collecting(errors: dict[str, list[str]], prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        errors |= {prefix + field: messages for field, messages in error.message_dict.items()}
