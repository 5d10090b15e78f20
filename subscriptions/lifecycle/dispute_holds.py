"""A dispute holds its subscription's renewals and parcels until staff decide."""

from django.db.models import QuerySet

from billing.gateway.payloads import DISPUTE_KEEPS_MONEY
from billing.locks import locked_customer, require_lock
from billing.models import Account, Dispute
from billing.ops import audit, clock
from billing.ops.audit import SYSTEM, Actor
from billing.ops.models import Shop
from fulfillment.models import Shipment
from fulfillment.parcels import shipments
from subscriptions.lifecycle import ending, holds
from subscriptions.lifecycle.holds import undecided
from subscriptions.lifecycle.records import Records
from subscriptions.models import Subscription

DISPUTED = Shipment.Problem.DISPUTED


def follow(dispute: Dispute, *, was: str) -> None:
    """Hold or free what a new or changed dispute touches. `was` is its earlier status, if any."""
    require_lock(dispute.invoice.customer_id)
    if not was or _needs_another_look(dispute, was):
        Dispute.objects.filter(pk=dispute.pk).update(decided_at=None)
        shipments.keep_back(_parcels(dispute), DISPUTED)
        if subscription := _subscription(dispute):
            holds.review(
                Records(Shop.load(), subscription), SYSTEM, f"{dispute.invoice} is disputed."
            )
    else:
        _check_again(dispute)


def _needs_another_look(dispute: Dispute, was: str) -> bool:
    parcels = dispute.invoice.shipments
    if dispute.status in DISPUTE_KEEPS_MONEY:
        # The shop has the money, and the customer no coffee.
        return parcels.filter(state=Shipment.State.CANCELED, refund=None).exists()
    if was not in Dispute.WITHDRAWN and dispute.status in Dispute.WITHDRAWN:
        return True
    return dispute.status in Dispute.LOST and parcels.to_ship().exists()


def decide(*, dispute_id: int, end: bool, cancel_parcels: bool, actor: Actor, reason: str) -> bool:
    """End the subscription or let it go on. Returns False if that was already decided.

    The disputed payment's own parcel, unless it is canceled, waits until the money is safe.
    """
    with locked_customer(invoices__disputes=dispute_id):
        if not Dispute.objects.filter(pk=dispute_id, decided_at=None).update(
            decided_at=clock.now()
        ):
            return False
        dispute = Dispute.objects.get(pk=dispute_id)
        audit.record(actor, "dispute_decided", dispute, reason=reason, ended=end)
        for parcel in _parcels(dispute).filter(invoice=dispute.invoice_id):
            if cancel_parcels:
                shipments.cancel(parcel, against=Account.DISPUTES, actor=actor, reason=reason)
        _check_again(dispute)
        if subscription := _subscription(dispute):
            holds.review(Records(Shop.load(), subscription), actor, reason)
            if end:
                ending.end_now(subscription_id=subscription.pk, actor=actor, note=reason)
        return True


def _subscription(dispute: Dispute) -> Subscription | None:
    """The subscription whose payment is disputed. A gift has none to hold."""
    return Subscription.objects.filter(cycles__invoice=dispute.invoice_id).first()


def _parcels(dispute: Dispute) -> QuerySet[Shipment]:
    return Shipment.objects.to_ship().filter(reference=dispute.invoice.labels["subscription"])


def _check_again(dispute: Dispute) -> None:
    subscription = _subscription(dispute)
    if not (undecided(subscription).exists() if subscription else not dispute.decided_at):
        _parcels(dispute).filter(problem=DISPUTED, state=Shipment.State.HELD).update(problem="")
