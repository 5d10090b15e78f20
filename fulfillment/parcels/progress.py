"""A parcel's way from the roastery to its customer. Only a released one can begin it."""

from billing import ledger
from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.models import Shop
from fulfillment import signals, tracking
from fulfillment.models import Shipment
from fulfillment.parcels.shipments import locked_shipment

State = Shipment.State


class WrongStateError(Exception):
    """A parcel can't take this step. The message says what state it is in."""


def _require(shipment: Shipment, states: tuple[str, ...], verb: str) -> None:
    if shipment.state not in states:
        is_early = shipment.state in (State.OWED, State.HELD)
        state = "has not been released" if is_early else f"is {shipment.state}"
        raise WrongStateError(f"{shipment} {state}, so it can't {verb}.")


def pack(*, shipment_id: int, actor: Actor) -> bool:
    """Mark a parcel as packed. Returns False if it already was."""
    with locked_shipment(shipment_id) as shipment:
        if shipment.state == State.PACKED or shipment.shipped_at:
            return False
        _require(shipment, (State.RELEASED,), "be packed")
        shipment.change(state=State.PACKED, packed_at=clock.now())
        audit.record(actor, "packed", shipment)
        return True


def mark_shipped(
    *, shipment_id: int, actor: Actor, carrier: str = "", tracking_number: str = ""
) -> bool:
    """Earn a parcel's revenue, and tell its customer. Returns False if it had shipped."""
    with locked_shipment(shipment_id) as shipment:
        if shipment.shipped_at:
            return False
        _require(shipment, Shipment.READY, "ship")
        if shipment.to_pull:
            raise WrongStateError(f"{shipment} is on the pull list, so it can't ship yet.")
        carrier = carrier or tracking.carrier_of(tracking.squeezed(tracking_number))
        shipment.change(
            state=State.SHIPPED,
            shipped_at=clock.now(),
            carrier=carrier,
            tracking_number=tracking_number,
        )
        ledger.post_shipment(
            Shop.load(),
            source=shipment.public_id,
            invoice=shipment.invoice,
            revenue=shipment.revenue,
        )
        audit.record(actor, "shipped", shipment)
        signals.shipment_shipped.send(Shipment, shipment=shipment)
        return True


def mark_delivered(*, shipment_id: int, actor: Actor) -> bool:
    """Mark a parcel as delivered, or a pickup as handed over. Returns False if it was."""
    with locked_shipment(shipment_id) as shipment:
        if shipment.state == State.DELIVERED:
            return False
        if shipment.pickup and mark_shipped(shipment_id=shipment_id, actor=actor):
            shipment.refresh_from_db()
        _require(shipment, (State.SHIPPED,), "be delivered")
        shipment.change(state=State.DELIVERED, delivered_at=clock.now())
        audit.record(actor, "handed_over" if shipment.pickup else "delivered", shipment)
        return True


def mark_returned(*, shipment_id: int, actor: Actor, reason: str = "") -> bool:
    """Mark a parcel as returned. Returns False if it already was."""
    with locked_shipment(shipment_id) as shipment:
        if shipment.state == State.RETURNED:
            return False
        _require(shipment, (State.SHIPPED, State.DELIVERED), "be returned")
        shipment.change(state=State.RETURNED)
        audit.record(actor, "returned", shipment, reason=reason)
        signals.shipment_returned.send(Shipment, shipment=shipment)
        return True


def mark_pulled(*, shipment_id: int, actor: Actor) -> bool:
    with locked_shipment(shipment_id) as shipment:
        if not Shipment.objects.to_pull().filter(pk=shipment_id).update(to_pull=False):
            return False
        audit.record(actor, "pulled", shipment)
        return True
