"""Keeps a record of each change in what a subscription is worth a month."""

from fractions import Fraction

from django.db.models import Sum

from billing.ops.models import Shop
from subscriptions import pricing
from subscriptions.catalog import quotes
from subscriptions.models import RevenueChange, Subscription

Kind = RevenueChange.Kind
A_MONTH = {"week": Fraction(52, 12), "month": Fraction(1)}


def monthly_value(shop: Shop, subscription: Subscription) -> int:
    """A usual box with its shipping and without tax, spread over months."""
    if subscription.state == Subscription.State.EXPIRED or subscription.paused_from:
        return 0
    usual = pricing.revenue(quotes.usual(shop, subscription, quotes.items_of(subscription)))
    interval = subscription.interval
    return round(usual.net * A_MONTH[interval.unit] / interval.count / subscription.term_boxes)


def take_note(shop: Shop, subscription: Subscription) -> None:
    """After anything that may have changed it. The caller holds the customer's lock."""
    if subscription.is_gift or not subscription.is_live:
        return
    earlier = RevenueChange.objects.filter(subscription=subscription)
    before = earlier.aggregate(sum=Sum("amount"))["sum"]
    now = monthly_value(shop, subscription)
    if before is None:
        kind = Kind.NEW
    elif subscription.state == Subscription.State.EXPIRED:
        kind = Kind.UNPAID if subscription.ending == Subscription.Ending.UNPAID else Kind.CHOSEN
    elif now == before:
        return
    elif now > before:
        kind = Kind.EXPANSION if before else Kind.RESUMED
    else:
        kind = Kind.PAUSED if subscription.paused_from else Kind.CONTRACTION
    RevenueChange.objects.create(
        subscription=subscription, on=shop.today(), kind=kind, amount=now - (before or 0)
    )
