"""Reads the file of labels that Pirate Ship or ShipStation exports, and ships their parcels."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from time import strptime
from typing import Any

from django.db import transaction

from billing.ops.audit import Actor
from billing.ops.files import tables
from billing.ops.files.tables import TableError
from billing.ops.models import Shop
from fulfillment import tracking
from fulfillment.models import Shipment
from fulfillment.parcels import progress
from fulfillment.parcels.shipments import locked_shipment

MOST_BYTES = 20_000_000
MOST_ROWS = 50_000
HEADERS = {
    "order": ["Order ID", "Order - Number", "Order #", "Order", "Rubber Stamp 1"],
    "tracking": ["Tracking Number", "Shipment - Tracking Number", "Tracking"],
    "carrier": ["Carrier", "Shipment - Carrier", "Carrier - Name", "Service", "Shipment - Service"],
    "status": ["Status", "Shipment - Status"],
    "void": ["Void Flag", "Shipment - Void Flag", "Voided", "Shipment - Voided"],
    "progress": ["Tracking Status", "Shipment - Tracking Status"],
    "email": ["Email"],
    "created": ["Created Date"],
}
VOID = re.compile(r"refund|void|cancel", re.IGNORECASE)
ORDER = re.compile(r"#?BOX[-\u2010-\u2015]?([0-9]{1,18})")
# In scientific notation, or with all after its 15th digit turned to zeros.
MANGLED = re.compile(r"[0-9]([.,][0-9]+)?E\+?[0-9]{2}|[0-9]{15}0{5,}")

# A row as it is kept for a worker: its number, and its cells by field.
Label = dict[str, Any]


class RowError(Exception):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[dict[str, object]] = field(default_factory=list)


def read(data: bytes) -> tuple[dict[str, str], list[Label]]:
    """Read a file of labels: its header for each field, and its rows. Raises a TableError."""
    table = tables.read(data, HEADERS, most_bytes=MOST_BYTES, most_rows=MOST_ROWS)
    if "tracking" not in table.columns:
        raise TableError("The file has no column named Tracking Number.")
    if not {"order", "email"} & set(table.columns):
        raise TableError("The file needs a column named Order ID, Order - Number or Email.")
    labels = [row.cells | {"row": row.number, "too_long": row.too_long} for row in table.rows()]
    return table.columns, labels


def apply(labels: Iterable[Label], columns: dict[str, str], actor: Actor) -> Outcome:
    outcome = Outcome()
    for label in labels:
        try:
            with transaction.atomic():
                outcome.counts["shipped" if _apply(label, actor) else "unchanged"] += 1
        except RowError as error:
            column = columns.get(error.field, "")
            outcome.errors.append({"row": label["row"], "column": column, "message": str(error)})
    return outcome


def _apply(label: Label, actor: Actor) -> bool:
    if label["too_long"]:
        raise RowError("", "The row has more cells than the header. Is a comma unquoted?")
    if VOID.search(label.get("status", "")):
        raise RowError("status", f"The label is voided ({label['status'][:40]}).")
    if label.get("void", "").lower() in ("true", "yes", "y", "1"):
        raise RowError("void", "The label is voided.")
    number = _tracking_number(label["tracking"])
    parcel = _by_order(label["order"]) if label.get("order") else _by_email(label, number)
    carrier = tracking.carrier_of(number) or " ".join(label.get("carrier", "").split())[:40]
    with locked_shipment(parcel.pk) as parcel:
        if parcel.pickup:
            raise RowError("order", f"{parcel} is a pickup, and needs no label.")
        if parcel.tracking_number and tracking.squeezed(parcel.tracking_number) != number:
            raise RowError("tracking", f"{parcel} has already shipped as {parcel.tracking_number}.")
        try:
            shipped = progress.mark_shipped(
                shipment_id=parcel.pk, actor=actor, carrier=carrier, tracking_number=number
            )
        except progress.WrongStateError as error:
            raise RowError("order", f"{error} Void its label.") from None
        untracked = Shipment.objects.filter(pk=parcel.pk, tracking_number="")
        untracked.update(carrier=carrier, tracking_number=number)
        _follow(parcel, label.get("progress", "").lower(), actor)
        return shipped


def _tracking_number(typed: str) -> str:
    number = tracking.squeezed(typed)
    if MANGLED.fullmatch(number):
        raise RowError(
            "tracking",
            f"A spreadsheet has turned the tracking number into {typed}, and lost its last digits. "
            "Import the file as it was downloaded, without opening it.",
        )
    if not re.fullmatch(r"[A-Z0-9-]{6,64}", number):
        raise RowError(
            "tracking", f"“{typed[:40]}” is not a tracking number." if typed else "It is empty."
        )
    return number


def _by_order(typed: str) -> Shipment:
    order = ORDER.fullmatch(tracking.squeezed(typed))
    parcel = Shipment.objects.filter(pk=int(order[1])).first() if order else None
    if parcel is None:
        raise RowError("order", f"There is no order {typed[:40]}. Ours look like BOX-000123.")
    return parcel


def _by_email(label: Label, number: str) -> Shipment:
    """Find a label's parcel by email, since one of Pirate Ship's layouts has no order number."""
    if not label.get("email"):
        raise RowError("order", "The row names no order.")
    theirs = Shipment.objects.filter(customer__email=label["email"].lower(), pickup=False)
    if known := theirs.filter(tracking_number=number).first():
        return known
    waiting = theirs.ready()
    if label.get("created"):
        # Such a file also has last month's labels, which must not ship this month's parcels.
        day_after = Shop.load().start_of(_day(label["created"]) + timedelta(days=2))
        waiting = waiting.filter(released_at__lt=day_after)
    found = list(waiting[:2])
    if len(found) != 1:
        many = "Two or more released parcels are" if found else "No parcel released by then is"
        raise RowError("email", f"{many} for this address, and the row names no order.")
    return found[0]


def _day(typed: str) -> date:
    """Read a label's date. Pirate Ship writes the month first."""
    for layout in ("%m/%d/%y", "%m/%d/%Y", "%Y-%m-%d"):
        with suppress(ValueError):
            day = date(*strptime(re.split(r"[\sT]", typed)[0], layout)[:3])
            if 2000 < day.year < 3000:
                return day
    raise RowError("created", f"Write “{typed[:40]}” as Pirate Ship does, such as 10/18/26.")


def _follow(parcel: Shipment, news: str, actor: Actor) -> None:
    with suppress(progress.WrongStateError):  # the file can be older than what we know
        if news.startswith("return"):
            progress.mark_returned(
                shipment_id=parcel.pk, actor=actor, reason="The carrier says so."
            )
        elif news.startswith("delivered") and parcel.state != Shipment.State.RETURNED:
            progress.mark_delivered(shipment_id=parcel.pk, actor=actor)
