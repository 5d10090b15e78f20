"""What parcels are worth to their buyer, for refunds, debts and staff's limit."""

from collections.abc import Iterable
from fractions import Fraction

from billing import money
from billing.models import Invoice
from fulfillment.models import Shipment


def paid_for(invoice: Invoice, parcels: Iterable[Shipment]) -> int:
    """Work out these parcels' share of their invoice, with its tax."""
    net = sum(parcel.revenue.net for parcel in parcels)
    if not net:
        return 0
    share = Fraction(invoice.gross * net, invoice.gross - invoice.tax)
    return money.rounded(share, invoice.currency)


def of_replacing(invoice: Invoice, parcel: Shipment) -> int:
    """Work out what it is worth to send a parcel again: what the first of its line was sold for.

    One that was free here, or paid for before a move, is worth the price of its contents.
    """
    while parcel.replaces:
        parcel = parcel.replaces
    return paid_for(invoice, [parcel]) or sum(
        line.unit_price * line.quantity for line in parcel.lines.all()
    )


def reshipped(invoice: Invoice) -> int:
    """Add up the worth of an invoice's replacements, but for any that were canceled."""
    sent = invoice.shipments.exclude(replaces=None).exclude(state=Shipment.State.CANCELED)
    return sum(of_replacing(invoice, parcel) for parcel in sent)
