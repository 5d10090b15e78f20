"""Changing what subscribers pay for a size or a shipping method.

A cut applies at once. A rise is announced for a day: the morning round then emails each subscriber
in good time, and `new_prices` decides which renewal is their first to pay it.
"""

from datetime import date, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from billing.locks import lock_customers
from billing.models import Customer
from billing.ops import audit, ids
from billing.ops.audit import Actor
from billing.ops.models import Shop
from subscriptions import notice_kinds, notices
from subscriptions.models import (
    Item,
    ReminderRound,
    ShippingMethod,
    ShippingZone,
    Subscription,
    Variant,
)
from subscriptions.models.rates import zones_for
from subscriptions.models.repricing import NO_NEXT_PRICE

Priced = Variant | ShippingMethod
# Items for a size, and subscriptions for a shipping method.
Rows = QuerySet[Any]


def soonest(shop: Shop) -> date:
    return shop.today() + timedelta(days=shop.price_notice_days)


def _payers() -> QuerySet[Subscription]:
    # A gift pays nothing, and an import that is not live can't be told.
    return Subscription.objects.live().not_ended().filter(is_gift=False)


def paying_for(priced: Priced) -> Rows:
    if isinstance(priced, Variant):
        return Item.objects.filter(variant=priced, subscription__in=_payers())
    return _payers().filter(shipping_method=priced)


def subscribers(rows: Rows) -> QuerySet[Subscription]:
    ids = rows.values("subscription" if rows.model is Item else "pk")
    return Subscription.objects.filter(pk__in=ids)


def paying_less(priced: Priced, price: int, free_from: int | None) -> Rows:
    if isinstance(priced, Variant):
        return paying_for(priced).filter(unit_price__lt=price, once=False)
    return paying_for(priced).filter(Q(shipping_price__lt=price) | _free_sooner(price, free_from))


def paying_more(priced: Priced, price: int, free_from: int | None) -> Rows:
    if isinstance(priced, Variant):
        return paying_for(priced).filter(unit_price__gt=price)
    return paying_for(priced).filter(Q(shipping_price__gt=price) | _free_later(free_from))


def _free_sooner(price: int, free_from: int | None) -> Q:
    if not price:
        return Q(pk=None)
    has_one = Q(shipping_free_from__isnull=False)
    return has_one if free_from is None else Q(shipping_free_from__lt=free_from)


def _free_later(free_from: int | None, column: str = "shipping_free_from") -> Q:
    return (
        Q(pk=None) if free_from is None else Q(**{f"{column}__gt": free_from}) | Q((column, None))
    )


def announced(priced: Priced) -> Rows:
    """Those for whom a new price is waiting."""
    return paying_for(priced).exclude(next_price=None)


@transaction.atomic
def change(
    priced: Priced,
    *,
    price: int,
    free_from: int | None = None,
    applies_on: date,
    actor: Actor,
    reason: str,
) -> bool:
    """Set a price, in the place of any that was announced. Returns False if it had been set.

    New signups, and those who paid more, pay it at once.
    """
    shop, row = Shop.load(), _locked(priced)
    _check_day(shop, applies_on)
    offer: dict[str, Any] = {"price": price}
    rise: dict[str, Any] = {"next_price": price, "next_price_on": applies_on}
    if isinstance(priced, ShippingMethod):
        offer["free_from"] = rise["next_free_from"] = free_from
    rising = paying_less(priced, price, free_from).exclude(**rise)
    replaced, cut = announced(priced).exclude(**rise), paying_more(priced, price, free_from)
    if row.filter(**offer).exists() and not any(x.exists() for x in (rising, replaced, cut)):
        return False
    _take_back(priced, replaced, **NO_NEXT_PRICE)
    _cut(paying_for(priced), price, free_from)
    rising.update(**rise)
    row.update(**offer)
    _record(shop, "price_announced", priced, actor, reason, amount=price, applies_on=applies_on)
    return True


@transaction.atomic
def postpone(priced: Priced, *, applies_on: date, actor: Actor, reason: str) -> bool:
    """Put off a rise for those who have yet to pay it. Returns False if none comes sooner."""
    shop, _ = Shop.load(), _locked(priced)
    _check_day(shop, applies_on)
    sooner = announced(priced).filter(next_price_on__lt=applies_on)
    if not _take_back(priced, sooner, next_price_on=applies_on, next_price_told_on=None):
        return False
    _record(shop, "price_postponed", priced, actor, reason, applies_on=applies_on)
    return True


@transaction.atomic
def withdraw(priced: Priced, *, actor: Actor, reason: str) -> bool:
    """Call off a rise for those who have yet to pay it. Returns False if there is none."""
    _locked(priced)
    if not _take_back(priced, announced(priced), **NO_NEXT_PRICE):
        return False
    _record(Shop.load(), "price_withdrawn", priced, actor, reason)
    return True


def follow_cut(method: ShippingMethod, was: ShippingMethod) -> None:
    """Pass on to a method's subscribers whatever has been lowered in it."""
    lowered = was.free_from is None or (method.free_from or 0) < was.free_from
    price = method.price if method.price < was.price else None
    _cut_shipping(method, paying_for(method), price, method.free_from if lowered else None)


def _cut_shipping(
    method: ShippingMethod, rows: Rows, price: int | None, free_from: int | None
) -> None:
    """Bring these subscribers down to a price, or to a lower amount for free shipping, or both.

    A rise that was announced beyond either is withdrawn.
    """
    if price is None and free_from is None:
        return
    _lock_payers(rows)
    beyond = _free_later(free_from, "next_free_from")
    beyond |= Q(pk=None) if price is None else Q(next_price__gt=price)
    _take_back(method, rows.exclude(next_price=None).filter(beyond), **NO_NEXT_PRICE)
    _cut(rows, price, free_from)


def follow_zones() -> int:
    """Move subscribers whose place another zone now serves to its method. Returns how many.

    They keep their price, unless that method's is lower.
    """
    moved, everyone = 0, Subscription.objects.not_ended()
    places = everyone.values_list("shipping_method", "country", "region").distinct()
    methods = ShippingMethod.objects.in_bulk()
    for method_id, country, region in list(places):
        old, there = methods[method_id], {"country": country, "region": region}
        if new := _successor(old, zones_for(country, region)):
            _lock_payers(everyone.filter(shipping_method=old, **there))
            _cut_shipping(old, paying_for(old).filter(**there), new.price, new.free_from)
            moved += everyone.filter(shipping_method=old, **there).update(shipping_method=new)
    return moved


def _successor(old: ShippingMethod, serving: QuerySet[ShippingZone]) -> ShippingMethod | None:
    """Choose what replaces a method of another zone: one of its name, or else the cheapest."""
    if serving.filter(pk=old.zone_id).exists():
        return None
    alike = ShippingMethod.objects.filter(zone__in=serving, offered=True, pickup=old.pickup)
    return min(alike, key=lambda method: (method.name != old.name, method.price), default=None)


def _locked(priced: Priced) -> Rows:
    """Lock a size or a method, and those who pay for it."""
    row: Rows = type(priced).objects.filter(pk=priced.pk)
    row.select_for_update(no_key=True).get()
    _lock_payers(paying_for(priced))
    return row


def _lock_payers(rows: Rows) -> None:
    """Wait for their renewals and changes, which would write back the prices that they read."""
    lock_customers(Customer.objects.filter(pk__in=subscribers(rows).values("customer")))


def _check_day(shop: Shop, applies_on: date) -> None:
    if applies_on < soonest(shop):
        raise ValidationError(f"Subscribers get {shop.price_notice_days} days' notice.")


def _cut(rows: Rows, price: int | None, free_from: int | None) -> None:
    if rows.model is Item:
        dearer = rows.filter(unit_price__gt=price)
        subscribers(dearer).update(worth_changed=True)
        dearer.update(unit_price=price)
        return
    if price is not None:
        rows.filter(shipping_price__gt=price).update(shipping_price=price, worth_changed=True)
    rows.filter(_free_later(free_from)).update(shipping_free_from=free_from, worth_changed=True)


def _take_back(priced: Priced, rows: Rows, **columns: object) -> int:
    """Alter a rise that was announced, and tell those who have heard of it."""
    notices.queue_for_all(
        notice_kinds.PRICE_KEPT,
        subscribers(rows.exclude(next_price_told_on=None)),
        about=ids.token(10),
        variant_id=priced.pk if isinstance(priced, Variant) else None,
    )
    return rows.update(**columns)


def _record(
    shop: Shop, action: str, priced: Priced, actor: Actor, reason: str, **facts: Any
) -> None:
    what = {"sku": priced.sku} if isinstance(priced, Variant) else {"method": priced.name}
    audit.record(actor, action, shop, reason=reason, **what, **facts)
    # Some notices may be due today, so today's round begins again.
    yesterday = shop.last_reminder_day() - timedelta(days=1)
    ReminderRound.objects.filter(finished_on__gte=yesterday).update(
        finished_on=yesterday, after_id=0
    )
