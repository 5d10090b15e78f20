"""From items, a shipping price and tax rates to a bill. No database."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from billing import money
from billing.bills import Bill, Line, Tax
from billing.ledger import Revenue


@dataclass(frozen=True, kw_only=True)
class Rate:
    name: str
    jurisdiction: str
    percent: Decimal
    included: bool
    on_shipping: bool

    def tax_on(self, amount: int, currency: str) -> int:
        percent = Fraction(self.percent)
        return money.rounded(amount * percent / (100 + percent * self.included), currency)


@dataclass(frozen=True)
class Goods:
    line: Line
    rate: Rate | None = None


@dataclass(frozen=True)
class Delivery:
    name: str
    price: int
    free_from: int | None = None


def bill(*, currency: str, goods: Sequence[Goods], delivery: Delivery) -> Bill:
    """Tax is rounded once for each rate. Shipping is taxed as the goods are, in proportion."""
    subtotal = sum(item.line.amount for item in goods)
    free = delivery.free_from is not None and subtotal >= delivery.free_from
    shipping = Line(
        kind="shipping", description=delivery.name, unit_price=0 if free else delivery.price
    )
    lines = (*(item.line for item in goods), shipping)

    taxed: Counter[Rate] = Counter()
    taxed_shipping: Counter[Rate] = Counter()
    shares = money.split(shipping.amount, [item.line.amount for item in goods])
    for item, share in zip(goods, shares, strict=True):
        if item.rate:
            taxed_shipping[item.rate] += share * item.rate.on_shipping
            taxed[item.rate] += item.line.amount + share * item.rate.on_shipping

    result = Bill(
        currency=currency,
        lines=lines,
        taxes=tuple(_tax(rate, amount, currency) for rate, amount in taxed.items()),
        shipping_tax_included=sum(
            min(rate.tax_on(share, currency), share)
            for rate, share in taxed_shipping.items()
            if rate.included
        ),
    )
    if not 0 < result.total < money.minimum_charge(currency):
        return result
    waiver = Line(
        kind="discount", description="Too small to charge", unit_price=-subtotal - shipping.amount
    )
    return Bill(currency=currency, lines=(*lines, waiver))


def _tax(rate: Rate, amount: int, currency: str) -> Tax:
    tax = min(rate.tax_on(amount, currency), amount)
    return Tax(
        name=rate.name,
        jurisdiction=rate.jurisdiction,
        percent=rate.percent,
        included=rate.included,
        taxable=amount - tax * rate.included,
        amount=tax,
    )


def revenue(bill: Bill) -> Revenue:
    before_discount = bill.total - bill.tax + bill.discount
    shipping = min(bill.shipping - bill.shipping_tax_included, before_discount)
    return Revenue(sales=before_discount - shipping, shipping=shipping, discount=bill.discount)
