"""Changes to the catalog that reach subscribers, each of whom is told."""

from datetime import date, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet

from billing.ops import audit, ids
from billing.ops.audit import Actor
from billing.ops.models import Shop
from subscriptions import notice_kinds, notices
from subscriptions.models import Item, Product, Subscription, Variant


def items_of(product: Product) -> QuerySet[Item]:
    """A product's items, in subscriptions that have not ended."""
    items = Item.objects.filter(variant__product=product)
    return items.exclude(subscription__state=Subscription.State.EXPIRED)


def left_without(product: Product) -> QuerySet[Item]:
    """Items of coffees that are out of stock, for which this one was standing in."""
    gone = [Product.Status.SOLD_OUT, Product.Status.RETIRED]
    items = Item.objects.filter(
        variant__product__substitute=product, variant__product__status__in=gone
    )
    return items.exclude(subscription__state=Subscription.State.EXPIRED)


def subscribers(items: QuerySet[Item]) -> QuerySet[Subscription]:
    return Subscription.objects.filter(pk__in=items.values("subscription"))


@transaction.atomic
def withdraw(
    product: Product, *, status: str, substitute: Product | None, actor: Actor, reason: str
) -> int | None:
    """Mark it sold out or retired. Returns how many are told, or None if it already was so."""
    now = Product.objects.select_for_update(no_key=True).get(pk=product.pk)
    if (now.status, now.substitute) == (status, substitute):
        return None
    now.status, now.substitute = status, substitute
    now.save()
    audit.record(
        actor,
        status,
        Shop.load(),
        reason=reason,
        product=str(product),
        substitute=str(substitute or ""),
    )
    affected = subscribers(items_of(product)) | subscribers(left_without(product))
    return notices.queue_for_all(notice_kinds.UNAVAILABLE, affected, about=ids.token(10))


def soonest_price_change(shop: Shop) -> date:
    return shop.today() + timedelta(days=shop.price_notice_days)


def check_price_date(shop: Shop, variant: Variant, applies_on: date) -> None:
    if applies_on < soonest_price_change(shop):
        raise ValidationError(f"Subscribers get {shop.price_notice_days} days' notice.")
    coming = items_of(variant.product).filter(variant=variant, next_price_on__gt=shop.today())
    if earlier := coming.filter(next_price_on__lt=applies_on).first():
        raise ValidationError(
            f"Subscribers have been told of a change on {earlier.next_price_on}. "
            "Announce this one once that day has come."
        )


def repriced(variant: Variant, price: int) -> QuerySet[Item]:
    items = items_of(variant.product).filter(variant=variant, once=False)
    # A gift pays nothing, and an import that is not live can't be told.
    told = Subscription.objects.live().filter(is_gift=False)
    return items.filter(subscription__in=told).exclude(unit_price=price, next_price=None)


@transaction.atomic
def change_price(
    variant: Variant, *, price: int, applies_on: date, actor: Actor, reason: str
) -> int | None:
    """Announce a price. Returns how many are told, or None if it has been announced.

    New items pay it at once, and subscribers from their first renewal on or after the day.
    """
    shop, now = Shop.load(), Variant.objects.select_for_update(no_key=True).get(pk=variant.pk)
    check_price_date(shop, variant, applies_on)
    items = repriced(variant, price).exclude(next_price=price, next_price_on=applies_on)
    if now.price == price and not items.exists():
        return None
    about = ids.token(10)
    told = notices.queue_for_all(
        notice_kinds.PRICE_CHANGE, subscribers(items), about=about, sku=variant.sku
    )
    # An earlier change that has come due stands until this one does.
    items.filter(next_price_on__lte=shop.today()).update(unit_price=F("next_price"))
    items.update(next_price=price, next_price_on=applies_on)
    Variant.objects.filter(pk=variant.pk).update(price=price)
    audit.record(
        actor,
        "price_announced",
        shop,
        reason=reason,
        sku=variant.sku,
        amount=price,
        applies_on=applies_on,
    )
    return told
