"""Making a paid invoice's shipments, changing them in time, and sending them off."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from typing import Any

from django.db.models import Q, QuerySet

from billing import ledger
from billing.address import Address
from billing.ledger import Revenue
from billing.locks import locked_customer
from billing.models import Account, Invoice
from billing.ops import audit, clock
from billing.ops.audit import SYSTEM, Actor
from billing.ops.db.compiled import Compiled, each
from billing.ops.models import Shop
from fulfillment.models import RoastDay, Shipment, ShipmentLine
from fulfillment.roasting import roast_days


@dataclass(frozen=True, kw_only=True)
class BoxLine:
    item: str
    unit_price: int
    sku: str
    name: str
    size: str
    roast: str
    grind: str
    quantity: int
    grams: int
    shipping_grams: int
    roasters_choice: bool

    def __str__(self) -> str:
        details = filter(
            None, [self.name, self.size, self.roast and f"{self.roast} roast", self.grind]
        )
        return f"{self.quantity} × {', '.join(details)}"

    @classmethod
    def of(cls, line: ShipmentLine) -> "BoxLine":
        return cls(**{field.name: getattr(line, field.name) for field in fields(cls)})


@dataclass(frozen=True)
class Box:
    lines: tuple[BoxLine, ...]
    revenue: Revenue

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Box":
        return cls(tuple(BoxLine(**line) for line in data["lines"]), Revenue(**data["revenue"]))


@dataclass(frozen=True)
class Destination:
    address: Address
    method: str
    pickup: bool

    def columns(self) -> dict[str, Any]:
        return vars(self.address) | {"method": self.method, "pickup": self.pickup}


_shipment = Compiled(
    lambda pk: Shipment.objects.select_related("invoice", "roast_day").filter(pk=pk)
)


@contextmanager
def locked_shipment(shipment_id: int) -> Iterator[Shipment]:
    """Under the lock of whoever paid for it, who is not a gift's recipient."""
    with locked_customer(invoices__shipments=shipment_id):
        yield _shipment.get(shipment_id)


def create(
    *,
    purpose: Shipment.Purpose,
    invoice: Invoice,
    reference: str,
    boxes: Sequence[Box],
    to: Destination,
    first_on: RoastDay | None,
) -> None:
    """All but the first are owed, until `schedule` gives each a day. The customer is locked."""
    if invoice.state != Invoice.State.PAID:
        raise ValueError(f"{invoice} is not paid.")
    for position, box in enumerate(boxes, start=1):
        add(
            first_on if position == 1 else None,
            purpose=purpose,
            invoice=invoice,
            position=position,
            reference=reference,
            lines=box.lines,
            to=to,
            **asdict(box.revenue),
        )


def schedule(parcel: Shipment, day: RoastDay) -> None:
    """Unless it has just been canceled, under another customer's lock."""
    if (
        Shipment.objects.owed()
        .filter(pk=parcel.pk)
        .update(state=Shipment.State.HELD, roast_day=day)
    ):
        roast_days.name_choices(parcel.lines.all())


def add(
    roast_day: RoastDay | None,
    *,
    purpose: Shipment.Purpose,
    invoice: Invoice,
    lines: Sequence[BoxLine],
    to: Destination,
    **fields: Any,
) -> Shipment:
    usual = {"customer_id": invoice.customer_id, **asdict(Revenue())}
    shipment = Shipment(
        purpose=purpose,
        invoice=invoice,
        roast_day=roast_day,
        state=Shipment.State.HELD if roast_day else Shipment.State.OWED,
        **to.columns(),
        **usual | fields,
    )
    shipment.save()
    ShipmentLine.objects.bulk_create(
        ShipmentLine(shipment=shipment, **vars(line)) for line in lines
    )
    if roast_day and any(line.roasters_choice for line in lines):
        roast_days.name_choices(shipment.lines.all())
    return shipment


@Compiled
def _unshipped(reference: str) -> QuerySet[Shipment]:
    return (
        Shipment.objects.to_ship()
        .filter(reference=reference)
        .select_related("roast_day")
        .order_by("id")
    )


def unshipped(reference: str) -> list[Shipment]:
    return _unshipped.all(reference)


@Compiled
def _lines_of(shipment_ids: list[int]) -> QuerySet[ShipmentLine]:
    return ShipmentLine.objects.filter(shipment__in=each(shipment_ids, "bigint"))


def unshipped_with_contents(reference: str) -> list[tuple[Shipment, tuple[BoxLine, ...]]]:
    parcels = unshipped(reference)
    lines = _lines_of.all([parcel.pk for parcel in parcels]) if parcels else []
    return [
        (parcel, tuple(BoxLine.of(line) for line in lines if line.shipment_id == parcel.pk))
        for parcel in parcels
    ]


def is_before_cutoff(shipment: Shipment) -> bool:
    return (
        shipment.state == Shipment.State.HELD
        and shipment.day.cutoff_at > clock.now()
        and shipment.problem not in Shipment.PROBLEMS_OF_A_RESTORE
    )


def is_in_the_way(shipment: Shipment) -> bool:
    """No renewal may join its roast day."""
    return is_before_cutoff(shipment) and not shipment.is_replacement


def before_cutoff(reference: str) -> QuerySet[Shipment]:
    """The paid boxes that their customer can still change."""
    return Shipment.objects.filter(
        reference=reference, state=Shipment.State.HELD, roast_day__cutoff_at__gt=clock.now()
    ).exclude(problem__in=Shipment.PROBLEMS_OF_A_RESTORE)


def redirect(*, reference: str, to: Destination) -> int:
    """The caller holds the customer's lock."""
    return before_cutoff(reference).update(**to.columns())


def repack(parcels: QuerySet[Shipment], *, item: str, change: Callable[[BoxLine], BoxLine]) -> None:
    """Change one item's line. The caller holds the customer's lock."""
    for line in ShipmentLine.objects.filter(shipment__in=parcels, item=item):
        row, new = ShipmentLine.objects.filter(pk=line.pk), change(BoxLine.of(line))
        row.update(**asdict(new), substituted=line.substituted and new.sku == line.sku)
        roast_days.name_choices(row)


def keep_back(parcels: QuerySet[Shipment], problem: Shipment.Problem) -> None:
    """Even those that were released. One that is owed is checked at its own cut-off.

    The caller holds the customer's lock.
    """
    going = Q(problem="", state=Shipment.State.HELD) | Q(state__in=Shipment.READY)
    for parcel in parcels.filter(going):
        _stop(parcel, Shipment.State.HELD, problem)
        audit.record(SYSTEM, "kept_back", parcel, reason=problem.label)


def cancel(parcel: Shipment, *, against: Account, actor: Actor, reason: str) -> None:
    """The caller holds the customer's lock."""
    _stop(parcel, Shipment.State.CANCELED, "")
    ledger.post_canceled_shipment(
        Shop.load(),
        source=parcel.public_id,
        invoice=parcel.invoice,
        revenue=parcel.revenue,
        against=against,
    )
    audit.record(actor, "canceled", parcel, reason=reason)


def _stop(parcel: Shipment, state: str, problem: str) -> None:
    parcel.to_pull |= parcel.state in Shipment.READY
    parcel.state, parcel.problem = state, problem
    parcel.released_at = parcel.packed_at = parcel.exported_at = None
    parcel.save(
        update_fields=["to_pull", "state", "problem", "released_at", "packed_at", "exported_at"]
    )
