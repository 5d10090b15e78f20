"""The announced prices that a subscription is coming to, and booking a cut."""

from dataclasses import dataclass
from datetime import date

from django.db.models import QuerySet

from billing import money
from billing.ops.days import in_full
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from subscriptions import planner
from subscriptions.lifecycle.records import Records, locked_records
from subscriptions.models import Item, Subscription
from subscriptions.new_prices import NewPrice
from subscriptions.planner import Timing


@dataclass(frozen=True)
class PriceChange:
    # An item, or the subscription for its shipping.
    row: Item | Subscription
    new: NewPrice
    # The first renewal that pays it.
    renews_on: date
    currency: str

    def __str__(self) -> str:
        new = terms(self.new.price, self.new.free_from, self.currency)
        change = f"goes from {agreed(self.row, self.currency)} to {new}"
        since = f"from your renewal of {in_full(self.renews_on)}"
        return f"The price of {name_of(self.row)} {change}, {since}."


def coming(records: Records, timing: Timing) -> list[PriceChange]:
    rows: list[Item | Subscription] = [*records.items, records.subscription]
    return [
        PriceChange(row, new, day, records.shop.currency)
        for row in rows
        if (new := row.new_price) and (day := planner.first_charge_at(new, timing))
    ]


def name_of(row: Item | Subscription) -> str:
    return str(row.variant) if isinstance(row, Item) else "shipping"


def agreed(row: Item | Subscription, currency: str) -> str:
    if isinstance(row, Item):
        return money.show(row.unit_price, currency)
    return terms(row.shipping_price or 0, row.shipping_free_from, currency)


def terms(price: int, free_from: int | None, currency: str) -> str:
    if free_from is None or not price:
        return money.show(price, currency)
    return f"{money.show(price, currency)} (free from {money.show(free_from, currency)})"


def just_cut() -> QuerySet[Subscription]:
    return Subscription.objects.filter(worth_changed=True)


def book_cut(subscription_id: int) -> None:
    """Note what a subscription is worth a month, now that its price has been cut."""
    with locked_records(subscription_id) as records:
        records.subscription.worth_changed = False
        records.set_items(records.items)
        records.save()
        leases.give_up(records.subscription)


BOOK_CUTS = Chore("book_cut", just_cut, book_cut)
