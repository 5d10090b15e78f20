"""Telling a customer which of their subscriptions a page or an email is about."""

from django.db.models import Q

from subscriptions.models import Item, Subscription


def which(subscription: Subscription, *, with_place: bool = True) -> str:
    """Name a subscription, or return "" if its customer has no other.

    Such as "Subscription 2: House Blend, every month, to 1 Sample Street". The number tells two
    like ones apart, and counts those that have ended, so it never changes.
    """
    # One that keeps the place of an imported gift is nothing to the gift's buyer.
    real = Q(subscription__arrival=None) | Q(subscription__arrival__gift={})
    items = Item.objects.filter(real, once=False, subscription__customer=subscription.customer_id)
    rows = items.values_list(
        "subscription", "variant__product__name", "subscription__shipping_method__pickup"
    )
    ids = sorted({pk for pk, _, _ in rows})
    if len(ids) < 2 or subscription.pk not in ids:
        return ""
    (coffee, pickup), *more = [row[1:] for row in rows if row[0] == subscription.pk]
    facts = [coffee + " and more" * bool(more), subscription.interval.phrase]
    if subscription.is_gift:
        facts.append("a gift")
    if with_place:
        facts.append("for pickup" if pickup else f"to {subscription.address1}")
    return f"Subscription {ids.index(subscription.pk) + 1}: {', '.join(facts)}"
