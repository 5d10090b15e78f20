"""Sending a parcel again, free."""

from django.db.models import Max

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import Shop
from fulfillment import signals
from fulfillment.models import Shipment
from fulfillment.parcels import shipments
from fulfillment.parcels.progress import WrongStateError
from fulfillment.parcels.shipments import BoxLine, Destination, locked_shipment
from fulfillment.roasting import roast_days

State = Shipment.State


def reship(*, shipment_id: int, to: Destination, actor: Actor, reason: str) -> Shipment | None:
    """Send a parcel again, free, on the next roast day. Returns None if that was done."""
    with locked_shipment(shipment_id) as original:
        if not original.shipped_at:
            raise WrongStateError(f"{original} has not shipped, so it can't be sent again.")
        if original.replacements.exclude(state=State.CANCELED).exists():
            return None
        last = original.invoice.shipments.aggregate(last=Max("position"))["last"]
        replacement = shipments.add(
            roast_days.open_day(Shop.load()),
            purpose=Shipment.Purpose.REPLACEMENT,
            invoice=original.invoice,
            position=last + 1,
            reference=original.reference,
            lines=[BoxLine.of(line) for line in original.lines.all()],
            to=to,
            replaces=original,
            customer_id=original.customer_id,
        )
        audit.record(actor, "reshipped", original, reason=reason, replacement=replacement.number)
        signals.shipment_replaced.send(Shipment, shipment=replacement)
        return replacement
