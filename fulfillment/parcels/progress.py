"""A parcel's way from the roastery to its customer. Only a released one can begin it."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import connection
from django.db.models import QuerySet

from billing import ledger
from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.folding import Squeezed
from billing.ops.models import Shop
from fulfillment import signals, tracking
from fulfillment.models import Shipment
from fulfillment.parcels.shipments import locked_shipment

State = Shipment.State
# Carriers give a number out again, but not this soon.
NUMBER_IN_USE_FOR = timedelta(days=120)


class WrongStateError(Exception):
    """A parcel can't take this step. The message says what state it is in."""


class NumberInUseError(WrongStateError):
    """A tracking number is that of a parcel for another customer or address."""


def _require(shipment: Shipment, states: tuple[str, ...], verb: str) -> None:
    if shipment.state not in states:
        is_early = shipment.state in (State.OWED, State.HELD)
        state = "has not been released" if is_early else f"is {shipment.state}"
        raise WrongStateError(f"{shipment} {state}, so it can't {verb}.")


def require_may_ship(shipment: Shipment) -> None:
    """Raise a WrongStateError unless a parcel may leave now."""
    _require(shipment, Shipment.READY, "ship")
    if shipment.to_pull:
        raise WrongStateError(f"{shipment} is on the pull list, so it can't ship yet.")


def tracked_as(numbers: Iterable[str]) -> QuerySet[Shipment]:
    """Find the parcels that have shipped with any of these tracking numbers."""
    parcels = Shipment.objects.alias(key=Squeezed("tracking_number"))
    return parcels.filter(key__in=set(map(tracking.key, numbers)) - {""})


def may_share_label(one: Shipment, other: Shipment) -> bool:
    """Whether two parcels can travel as one: to the same customer, at the same place."""
    return one.customer_id == other.customer_id and one.address.is_at(other.address)


def require_own_number(shipment: Shipment, holders: Iterable[Shipment]) -> None:
    """Raise a NumberInUseError if one of the parcels that have a number went elsewhere lately."""
    for other in holders:
        is_recent = other.shipped_at and other.shipped_at > clock.now() - NUMBER_IN_USE_FOR
        if is_recent and not may_share_label(shipment, other):
            raise NumberInUseError(
                f"{shipment} can't have the tracking number of {other}, which went to another "
                "customer or address."
            )


def _take_number(shipment: Shipment, carrier: str, number: str) -> None:
    if key := tracking.key(number):
        with connection.cursor() as cursor:  # two customers' parcels have no lock in common
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [key])
        require_own_number(shipment, tracked_as([number]))
    carrier = carrier or tracking.carrier_of(tracking.squeezed(number))
    shipment.change(carrier=carrier, tracking_number=number)


def add_tracking(*, shipment_id: int, carrier: str, tracking_number: str) -> None:
    """Give a tracking number to a parcel that shipped without one."""
    with locked_shipment(shipment_id) as shipment:
        if shipment.shipped_at and not shipment.tracking_number:
            _take_number(shipment, carrier, tracking_number)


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
        require_may_ship(shipment)
        _take_number(shipment, carrier, tracking_number)
        shipment.change(state=State.SHIPPED, shipped_at=clock.now())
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
        if not shipment.to_pull:
            return False
        shipment.change(to_pull=False, pulled_at=clock.now())
        audit.record(actor, "pulled", shipment)
        return True
