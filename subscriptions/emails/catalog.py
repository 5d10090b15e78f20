"""Notices of a change to the catalog. Each function returns None if it is no longer true."""

from billing.ops.models import Shop
from subscriptions import boxes
from subscriptions.catalog import quotes
from subscriptions.models import Subscription
from subscriptions.notice_kinds import Context


def unavailable(shop: Shop, subscription: Subscription) -> Context | None:
    items = quotes.items_of(subscription)
    missing = boxes.fill(items, quotes.sold_out(items)).missing
    if not missing or subscription.state == Subscription.State.EXPIRED:
        return None
    return {"missing": [[old.name, new.name if new else ""] for old, new in missing]}


def price_change(shop: Shop, subscription: Subscription, sku: str) -> Context | None:
    items = [i for i in quotes.items_of(subscription) if i.variant.sku == sku and i.next_price_on]
    if not items or subscription.state == Subscription.State.EXPIRED:
        return None
    item = items[0]
    return {
        "coffee": str(item.variant),
        "old": item.unit_price,
        "new": item.next_price,
        "applies_on": item.next_price_on,
    }
