"""Fulfillment's page for a parcel, with the button that needs its subscription."""

from django.contrib import admin

from billing.ops.admin.actions import Action, ReasonForm, Result, done, refused, unchanged
from billing.ops.audit import Actor
from billing.refunds.refunds import RefundError
from fulfillment.admin.refund_actions import limit_for
from fulfillment.admin.shipments import ShipmentAdmin
from fulfillment.models import Shipment
from fulfillment.parcels import reshipping
from fulfillment.parcels.progress import WrongStateError
from fulfillment.parcels.shipments import locked_shipment
from subscriptions.locks import locked_subscription
from subscriptions.models import Subscription


def _reship(parcel: Shipment, actor: Actor, reason: str) -> Result:
    named = Subscription.objects.filter(public_id=parcel.reference).first()
    if named is None:
        return refused(f"{parcel} is part of a gift that has not been redeemed.")
    with locked_shipment(parcel.pk), locked_subscription(named.pk) as subscription:
        if subscription.customer.erased_at:
            return refused("This customer is erased, so there is no address.")
        again = reshipping.reship(
            shipment_id=parcel.pk,
            to=subscription.destination,
            actor=actor,
            reason=reason,
            limit=limit_for(actor),
        )
    if again is None:
        return unchanged(f"{parcel} has been replaced already.")
    return done(f"{again} goes to {again.address}, from the roast of {again.roast_day}.")


RESHIP = Action(
    name="reship",
    label="Reship",
    explanation="Sends the same coffee again, free, to the subscription's present address. "
    "The box's worth counts against support's refund limit.",
    run=_reship,
    refusals=(WrongStateError, RefundError),
    offered=lambda parcel: (
        parcel.shipped_at and not parcel.replacements.exclude(state="canceled").exists()
    ),
    form=ReasonForm,
    permission="fulfillment.reship",
)


@admin.register(Shipment)
class ParcelAdmin(ShipmentAdmin):
    buttons = [*ShipmentAdmin.buttons, RESHIP]
