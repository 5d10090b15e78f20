"""A dispute holds its subscription's renewals and parcels until staff decide."""

from django.db.models import QuerySet

from billing.gateway.payloads import DISPUTE_KEEPS_MONEY
from billing.locks import locked_customer, require_lock
from billing.models import Account, Dispute
from billing.ops import audit, clock
from billing.ops.audit import SYSTEM, Actor
from billing.ops.models import Shop
from fulfillment.models import Shipment
from fulfillment.parcels import owing, shipments
from subscriptions.lifecycle import ending, holds
from subscriptions.lifecycle.holds import undecided
from subscriptions.lifecycle.records import Records
from subscriptions.models import Subscription

DISPUTED = Shipment.Problem.DISPUTED


def follow(dispute: Dispute, *, was: str) -> None:
    """Hold or free what a new or changed dispute touches. `was` is its earlier status, if any."""
    require_lock(dispute.invoice.customer_id)
    owing.after_dispute(dispute)
    if not was or _needs_another_look(dispute, was):
        Dispute.objects.filter(pk=dispute.pk).update(decided_at=None)
        dispute.invoice.disputes.update(ships_anyway=False)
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
    return leaves_unpaid(dispute)


def leaves_unpaid(dispute: Dispute) -> bool:
    """Whether it is lost, and its payment has parcels still to ship. A duplicate has none."""
    is_lost = dispute.status in Dispute.LOST and not dispute.attempt.surplus
    return is_lost and dispute.invoice.shipments.to_ship().exists()


def decide(
    *,
    dispute_id: int,
    end: bool,
    cancel_parcels: bool,
    actor: Actor,
    reason: str,
    lost_seen: bool | None = None,
) -> bool:
    """End the subscription or let it go on, and cancel the disputed payment's parcels or not.

    Parcels that are not canceled wait while the dispute is open. Once it is lost they go unpaid,
    and can be canceled until they have. Returns False if there is nothing to decide, or if
    `lost_seen` shows that the caller has missed a verdict.
    """
    with locked_customer(invoices__disputes=dispute_id):
        dispute = Dispute.objects.get(pk=dispute_id)
        unpaid = leaves_unpaid(dispute)
        ships_anyway = unpaid and not cancel_parcels
        if dispute.decided_at and not (unpaid and (cancel_parcels or not dispute.ships_anyway)):
            return False
        if lost_seen not in (None, dispute.status in Dispute.LOST):
            return False
        dispute.decided_at, dispute.ships_anyway = clock.now(), ships_anyway
        dispute.save(update_fields=["decided_at", "ships_anyway"])
        audit.record(actor, "dispute_decided", dispute, reason=reason, ended=end)
        for parcel in _parcels(dispute).filter(invoice=dispute.invoice_id):
            if cancel_parcels:
                shipments.cancel(parcel, against=Account.DISPUTES, actor=actor, reason=reason)
        owing.after_dispute(dispute)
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
