"""A dispute holds its subscription's renewals and parcels until staff decide."""

from django.db.models import QuerySet

from billing.models import Account, Dispute
from billing.ops import audit, clock
from billing.ops.audit import SYSTEM, Actor
from fulfillment import shipments
from fulfillment.models import Shipment
from subscriptions import holds, lifecycle
from subscriptions.holds import undecided
from subscriptions.locks import locked_subscription
from subscriptions.models import Subscription

DISPUTED = Shipment.Problem.DISPUTED


def follow(dispute: Dispute, *, was: str) -> None:
    """`was` is its status before, if it had one. The customer is locked."""
    subscription = Subscription.objects.get(cycles__invoice=dispute.invoice_id)
    if not was or _needs_another_look(dispute, was):
        Dispute.objects.filter(pk=dispute.pk).update(decided_at=None)
        shipments.keep_back(_parcels(subscription), DISPUTED)
        holds.review(subscription, SYSTEM, f"{dispute.invoice} is disputed.")
    elif not undecided(subscription).exists():
        _check_again(subscription)


def _needs_another_look(dispute: Dispute, was: str) -> bool:
    parcels = dispute.invoice.shipments
    if dispute.status == "won":
        # The shop has the money, and the customer no coffee.
        return parcels.filter(state=Shipment.State.CANCELED, refund=None).exists()
    if was.startswith("warning_") and dispute.status in Dispute.WITHDRAWN:
        return True
    return dispute.status == "lost" and parcels.filter(state__in=Shipment.TO_SHIP).exists()


def decide(*, dispute_id: int, end: bool, cancel_parcels: bool, actor: Actor, reason: str) -> bool:
    """End the subscription or let it go on. False if it had been decided.

    The disputed payment's own parcel, unless it is canceled, waits until the dispute is won.
    """
    named = Subscription.objects.get(cycles__invoice__disputes=dispute_id)
    with locked_subscription(named.pk) as subscription:
        if not undecided(subscription).filter(pk=dispute_id).update(decided_at=clock.now()):
            return False
        dispute = Dispute.objects.get(pk=dispute_id)
        audit.record(actor, "dispute_decided", dispute, reason=reason, ended=end)
        for parcel in _parcels(subscription).filter(invoice=dispute.invoice_id):
            if cancel_parcels:
                shipments.cancel(parcel, against=Account.DISPUTES, actor=actor, reason=reason)
        if not undecided(subscription).exists():
            _lift(subscription, actor, reason)
        if end:
            lifecycle.end_now(subscription_id=subscription.pk, actor=actor, note=reason)
        return True


def _lift(subscription: Subscription, actor: Actor, reason: str) -> None:
    _check_again(subscription)
    holds.review(subscription, actor, reason)


def _parcels(subscription: Subscription) -> QuerySet[Shipment]:
    return shipments.to_ship().filter(reference=subscription.public_id)


def _check_again(subscription: Subscription) -> None:
    _parcels(subscription).filter(problem=DISPUTED, state=Shipment.State.HELD).update(problem="")
