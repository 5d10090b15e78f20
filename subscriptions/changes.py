"""Changing where a subscription goes and which card pays for it."""

from billing import collection
from billing.address import Address
from billing.models import Card
from billing.ops import audit
from billing.ops.audit import Actor
from fulfillment import shipments
from subscriptions import orders
from subscriptions.locks import locked_subscription


def change_address(
    *, subscription_id: int, address: Address, actor: Actor, shipping_method: str = ""
) -> None:
    """Paid boxes follow until their cut-off. Later invoices use the new shipping and tax."""
    address = address.checked()
    method = orders.shipping_method(address, shipping_method)
    with locked_subscription(subscription_id) as subscription:
        if (subscription.address, subscription.shipping_method) == (address, method):
            return
        subscription.set_address(address)
        subscription.shipping_method = method
        subscription.save()
        boxes = shipments.redirect(reference=subscription.public_id, to=subscription.destination)
        audit.record(actor, "address_changed", subscription, paid_boxes=boxes)


def change_card(*, subscription_id: int, card: Card, actor: Actor) -> None:
    """Use a card for renewals, and at once for the open invoice."""
    with locked_subscription(subscription_id) as subscription:
        if card.customer_id != subscription.customer_id:
            raise ValueError("The card is another customer's.")
        if subscription.card == card and not subscription.open_invoice:
            return
        subscription.card = card
        subscription.save(update_fields=["card"])
        if subscription.open_invoice:
            collection.try_new_card(subscription.open_invoice, card)
        audit.record(actor, "card_changed", subscription, card=card.public_id)
