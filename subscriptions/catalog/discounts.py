"""Discount codes: finding one, keeping to its limit, and saying what it gives."""

from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Concat

from billing import money
from billing.models import Checkout
from billing.ops.models import Shop
from subscriptions.models import Discount, Signup
from subscriptions.pricing import Deal

USED_UP = "This code has been used as often as it can be."


def find(shop: Shop, typed: str) -> Discount:
    discount = Discount.objects.filter(code__iexact="".join(typed.split())).first()
    if discount is None:
        problem = "We don't know this code. Check it, or leave it out."
    elif discount.last_day and discount.last_day < shop.today():
        problem = "This code has expired."
    elif discount.most_uses is not None and redeemed(discount).count() >= discount.most_uses:
        problem = USED_UP
    else:
        return discount
    raise ValidationError({"discount_code": problem})


def redeemed(discount: Discount) -> QuerySet[Signup]:
    return discount.signups.exclude(paid_at=None)


def with_code(deal: Deal, discount: Discount) -> Deal:
    return replace(
        deal,
        discount_code=discount.code,
        discount_percent=discount.percent,
        discount_amount=discount.amount,
        discount_shipping=discount.free_shipping,
        discount_boxes=discount.boxes,
    )


def is_overdrawn(discount_id: int) -> bool:
    """Whether a code has more uses than it allows, counting each checkout that is open.

    Ask in the transaction that has just made one.
    """
    discount = Discount.objects.select_for_update(no_key=True).get(pk=discount_id)
    payable = Checkout.objects.filter(
        state=Checkout.State.OPEN, reference=Concat(OuterRef("reserved_id"), Value(":0"))
    )
    uses = discount.signups.filter(Q(paid_at__isnull=False) | Exists(payable))
    return discount.most_uses is not None and uses.count() > discount.most_uses


def benefit(deal: Deal, currency: str) -> str:
    if deal.discount_shipping:
        return "free shipping"
    amount = money.show(deal.discount_amount, currency)
    return f"{f'{deal.discount_percent}%' if deal.discount_percent else amount} off"


def in_words(deal: Deal, currency: str) -> str:
    """Say what is left of a deal's discount code, if anything."""
    if not (deal.discount_code and deal.discounted):
        return ""
    left = {None: "every box", 1: "1 box"}.get(deal.discount_boxes, f"{deal.discount_boxes} boxes")
    return f"{deal.discount_code}: {benefit(deal, currency)} for {left}"
