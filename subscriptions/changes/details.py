"""Changes to where the boxes go, and to which card pays for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.core.exceptions import ValidationError

from billing import collection, money
from billing.address import Address
from billing.models import Attempt, Card
from billing.ops import audit, clock
from billing.ops.audit import Actor
from fulfillment import shipments
from subscriptions import orders
from subscriptions.changes.base import Change, ChangeRefusedError, Occasion, not_running
from subscriptions.models import Subscription
from subscriptions.models.rates import methods_for
from subscriptions.outlook import Outlook
from subscriptions.schedule import in_full

# Card networks fine shops that try a declined payment too often.
MOST_TRIES_A_DAY = 3


@dataclass(frozen=True, kw_only=True)
class ChangeAddress(Change):
    """Later invoices use the new place's shipping and tax. Errors are keyed by address field."""

    name = "change_address"
    address: Address
    # A method's id. Empty to keep the present one if it serves the place, or else the cheapest.
    shipping_method: str = ""
    # Whether a paid box that is not yet cut off goes there too.
    paid_box: bool = True

    @classmethod
    def obstacle(cls, outlook: Outlook) -> str:
        return "" if outlook.changeable_boxes or outlook.unpaid else not_running(outlook)

    def make(self, occasion: Occasion) -> list[str]:
        subscription = occasion.subscription
        address = orders.checked_address(self.address)
        method = subscription.shipping_method
        if self.shipping_method or method not in methods_for(address):
            method = orders.shipping_method(address, self.shipping_method)
        subscription.set_address(address)
        subscription.shipping_method = method
        subscription.save()
        moved = self.paid_box and shipments.redirect(
            reference=subscription.public_id, to=subscription.destination
        )
        occasion.record("address_changed", paid_boxes=int(moved))
        if method.pickup:
            headline = f"{address.name} collects your boxes ({method})."
        else:
            headline = f"Your boxes go to {address} ({method})."
        return [headline, *self._about_paid_boxes(occasion.before)]

    def _about_paid_boxes(self, outlook: Outlook) -> Iterator[str]:
        for box in outlook.paid_boxes:
            which = f"the paid box that we roast on {in_full(box.roast.on)}"
            if box.changeable and self.paid_box:
                yield f"This applies to {which} too."
            else:
                fate = "waits to be collected" if box.pickup else f"goes to {box.address}"
                yield f"This does not apply to {which}, which still {fate}."


@dataclass(frozen=True, kw_only=True)
class UseCard(Change):
    """Another of the customer's saved cards. `card_pages` adds a new one."""

    name = "use_card"
    card: str

    def make(self, occasion: Occasion) -> list[str]:
        subscription = occasion.subscription
        card = subscription.customer.cards.filter(public_id=self.card).first()
        if card is None or not card.usable:
            raise ValidationError({"card": "Choose one of your cards that can still be used."})
        said = [f"Your {card} pays for your boxes."]
        invoice = subscription.open_invoice
        if invoice and not invoice.void_reason:
            since = clock.now() - timedelta(days=1)
            tries = invoice.attempts.filter(kind=Attempt.Kind.CUSTOMER, created_at__gt=since)
            if tries.count() >= MOST_TRIES_A_DAY:
                raise ChangeRefusedError(
                    "We have tried your saved cards often enough for today. Pay with a new card, "
                    "or try again tomorrow."
                )
            amount = money.show(invoice.total, invoice.currency)
            said.append(f"We try it at once for the unpaid {amount}.")
        use_card(subscription, card, occasion.actor, occasion.reason)
        return said


def use_card(subscription: Subscription, card: Card, actor: Actor, reason: str = "") -> None:
    """Keep a card for renewals, and try it on the open invoice. The caller holds the lock."""
    subscription.card = card
    subscription.save(update_fields=["card"])
    if subscription.open_invoice:
        collection.try_new_card(subscription.open_invoice, card)
    audit.record(actor, "card_changed", subscription, reason=reason, card=card.public_id)
