"""Checks what a buyer asked for against the catalog. The form and the API both come here.

Errors are keyed by field: `cadence`, `shipping_method`, an address field, or `items.0.grind`.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from hashlib import sha256

from django.core.exceptions import ValidationError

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
        address = order.address.checked()
        _check_lengths(address)
        method = shipping_method(address, order.shipping_method)
    if errors:
        raise ValidationError(errors)
    quote = quotes.quote(shop, selections=selections, address=address, method=method)
    if quote.bill.total > money.MAXIMUM_CHARGE:
        raise ValidationError({"items": "This comes to more than a card can be charged at once."})
    return CheckedOrder(address, interval, selections, method, quote)


def select(item: OrderItem) -> Item:
    """An unsaved item at the catalog's price."""
    on_sale = Variant.objects.filter(offered=True, product__status=Product.Status.AVAILABLE)
    variant = on_sale.select_related("product").filter(sku__iexact=item.sku.strip()).first()
    if variant is None:
        raise ValidationError({"sku": "This coffee is not on sale. Choose another."})
    errors = {}
    if not 1 <= item.quantity <= MAX_QUANTITY:
        errors["quantity"] = f"Choose from 1 to {MAX_QUANTITY}."
    chosen = {}
    grinds = Grind.objects.filter(offered=True) if variant.product.is_coffee else []
    for field, options in (("roast", variant.product.roasts.all()), ("grind", grinds)):
        by_name = {_plain(option.name): option for option in options}
        wanted = _plain(getattr(item, field))
        if wanted in by_name or (len(by_name) == 1 and not wanted):
            chosen[field] = by_name[wanted or next(iter(by_name))]
        elif by_name:
            names = ", ".join(option.name for option in by_name.values())
            errors[field] = f"Choose a {field} for {variant.product}: {names}."
    if errors:
        raise ValidationError(errors)
    return Item(variant=variant, quantity=item.quantity, unit_price=variant.price, **chosen)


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


def _check_lengths(address: Address) -> None:
    """Putting an address in its standard form can lengthen it: ß becomes SS."""
    if too_long := [name for name, text in asdict(address).items() if len(text) > longest(name)]:
        raise ValidationError(dict.fromkeys(too_long, "This is too long."))


def _plain(name: str) -> str:
    """A link may spell `Whole bean` as `whole-bean`."""
    return " ".join(name.casefold().replace("-", " ").replace("_", " ").split())


@contextmanager
def _collecting(errors: dict[str, list[str]], prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        errors |= {prefix + field: messages for field, messages in error.message_dict.items()}
