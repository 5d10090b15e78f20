"""Sending a parcel again, free."""

from django.db.models import Max

from billing.models import Invoice
from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import Shop
from billing.refunds import debts, refunds
from billing.refunds.amounts import standing, total
from fulfillment import signals
from fulfillment.models import Shipment
from fulfillment.parcels import shipments, worth
from fulfillment.parcels.progress import WrongStateError
from fulfillment.parcels.shipments import BoxLine, Destination, locked_shipment
from fulfillment.roasting import roast_days

State = Shipment.State


def reship(
    *, shipment_id: int, to: Destination, actor: Actor, reason: str, limit: int | None = None
) -> Shipment | None:
    """Send a parcel again, free, on the next roast day. Returns None if that was done.

    Raises a RefundError if it is more than staff with this refund `limit` may give.
    """
    with locked_shipment(shipment_id) as original:
        if not original.shipped_at:
            raise WrongStateError(f"{original} has not shipped, so it can't be sent again.")
        if original.replacements.exclude(state=State.CANCELED).exists():
            return None
        _require_allowed(original, limit)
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


def _require_allowed(parcel: Shipment, limit: int | None) -> None:
    invoice = parcel.invoice
    if refunds.is_charged_back(invoice):
        raise refunds.RefundError("The bank has taken this payment back in a dispute.")
    amount = worth.of_replacing(invoice, parcel)
    # A little back, as for a split bag, only counts against the limit.
    if limit is not None and 2 * _refunded(invoice) > amount:
        raise refunds.RefundError(f"{parcel} was refunded. Ask finance or an owner to reship it.")
    refunds.require_within(limit, invoice, amount=amount, reshipped=worth.reshipped(invoice))


def _refunded(invoice: Invoice) -> int:
    """Work out how much has gone back, or is owed, beyond what canceled boxes account for."""
    canceled = worth.paid_for(invoice, invoice.shipments.filter(state=State.CANCELED))
    return total(standing(invoice)) + debts.granted(invoice) - canceled
