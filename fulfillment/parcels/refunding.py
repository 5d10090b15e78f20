"""Refunding a payment, and ruling on whether its parcel still goes."""

from typing import Any

from billing import money
from billing.locks import locked_invoice
from billing.models import Account, Attempt, Invoice, Refund
from billing.ops import audit
from billing.ops.audit import Actor
from billing.refunds import debts, refunds
from fulfillment.models import Shipment
from fulfillment.parcels import owing, shipments, worth

Problem = Shipment.Problem


def refund(
    *,
    invoice_id: int,
    amount: int,
    why: str,
    cancel_parcels: bool,
    refunds_seen: int,
    actor: Actor,
    reason: str,
    as_credit: bool = False,
    surplus_id: int | None = None,
    limit: int | None = None,
) -> Refund:
    """Ask for a refund, and cancel the invoice's parcels if told to.

    `surplus_id` names an attempt whose money was not owed, in place of the invoice's own payment.
    Raises a RefundError, or a ValidationError by field.
    """
    with locked_invoice(invoice_id) as invoice:
        payment: Attempt | None = None
        if surplus_id:
            payment = invoice.attempts.get(pk=surplus_id, surplus=True)
        elif not as_credit and not (payment := refunds.payment_of(invoice)):
            raise refunds.RefundError("No card paid for this, so it can only go back as credit.")
        cancels = cancel_parcels and not surplus_id
        made = refunds.request(
            invoice,
            payment,
            amount=amount,
            why=why,
            refunds_seen=refunds_seen,
            actor=actor,
            reason=reason,
            limit=limit,
            reshipped=worth.reshipped(invoice),
            for_parcels=cancels,
        )
        if cancels:
            _cancel_parcels(made, actor)
        return made


def rule(*, refund_id: int, cancel_parcels: bool, actor: Actor, reason: str) -> bool:
    """Decide whether parcels still go after a refund that was made at Stripe, or never made.

    Returns False if that was already decided.
    """
    with locked_invoice(Refund.objects.get(pk=refund_id).invoice_id):
        if not Refund.objects.filter(pk=refund_id, needs_ruling=True).update(needs_ruling=False):
            return False
        ruled = Refund.objects.get(pk=refund_id)
        if cancel_parcels and ruled.state != Refund.State.ABANDONED:
            _cancel_parcels(ruled, actor)
            owing.after_ruling(ruled)
        audit.record(actor, "refund_ruled", ruled, reason=reason)
        follow(ruled)
        return True


def follow(changed: Refund) -> None:
    """Keep an invoice's parcels back for as long as a refund of it waits for a ruling."""
    waiting = refunds.awaiting_ruling(changed.invoice)
    parcels = Shipment.objects.to_ship().filter(invoice=changed.invoice_id)
    if not parcels.exists():
        if not refunds.exceeds_payment(changed.invoice):
            waiting.filter(origin=Refund.Origin.DASHBOARD).update(needs_ruling=False)
    elif waiting.exists():
        shipments.keep_back(parcels, Problem.REFUNDED)
    else:
        parcels.filter(problem=Problem.REFUNDED, state=Shipment.State.HELD).update(problem="")


def _cancel_parcels(cause: Refund, actor: Actor) -> None:
    """Cancel unshipped parcels: of a term, as many as the refund covers, from the last back."""
    invoice, parcels = cause.invoice, Shipment.objects.to_ship().filter(invoice=cause.invoice_id)
    paid_for, left = invoice.shipments.paid_for(), parcels.paid_for()
    covered = max(
        (cause.amount + money.step(cause.currency)) * paid_for.count() // max(invoice.gross, 1), 1
    )
    if covered < left.count() and refunds.refundable(invoice, None):
        parcels = left.order_by("-position")[:covered]
    for parcel in parcels:
        shipments.cancel(parcel, against=Account.REFUNDS, actor=actor, reason=f"Refunded: {cause}")
        Shipment.objects.filter(pk=parcel.pk).update(refund=cause)


def refund_rest(*, invoice_id: int, actor: Actor, reason: str, limit: int | None) -> int:
    """Cancel an invoice's unshipped boxes, and give back their share of it: to the card as far as
    that paid, and then as credit. Returns the amount. Raises as `refund` does."""
    with locked_invoice(invoice_id) as invoice:
        amount = rest_of(invoice)
        _give_back(
            invoice,
            amount,
            why=Refund.Reason.REQUESTED,
            cancel_parcels=True,
            actor=actor,
            reason=reason,
            limit=limit,
        )
        for free in Shipment.objects.to_ship().filter(invoice=invoice_id):
            shipments.cancel(free, against=Account.REFUNDS, actor=actor, reason=reason)
        return amount


def repay(
    *, invoice_id: int, amount_seen: int, as_credit: bool, actor: Actor, reason: str
) -> list[Refund]:
    """Refund all of an invoice's debt, which needs no limit. Raises as `refund` does.

    Returns no refunds if the amount has changed since the caller looked.
    """
    with locked_invoice(invoice_id) as invoice:
        if debts.to_repay(invoice) != amount_seen:
            return []
        return _give_back(
            invoice,
            amount_seen,
            as_credit=as_credit,
            why=Refund.Reason.OTHER,
            cancel_parcels=False,
            actor=actor,
            reason=reason,
        )


def _give_back(
    invoice: Invoice, amount: int, *, as_credit: bool = False, **terms: Any
) -> list[Refund]:
    """Refund an amount to the card as far as that paid, and the rest as credit."""
    payment = None if as_credit else refunds.payment_of(invoice)
    to_card = min(amount, refunds.refundable(invoice, payment)) if payment else 0
    return [
        refund(
            invoice_id=invoice.pk,
            amount=part,
            refunds_seen=invoice.refunds.count(),
            as_credit=is_credit,
            **terms,
        )
        for part, is_credit in ((to_card, False), (amount - to_card, True))
        if part
    ]


def rest_of(invoice: Invoice) -> int:
    """Work out what an invoice's unshipped boxes came to, with their tax."""
    unshipped = worth.paid_for(invoice, invoice.shipments.to_ship())
    return min(unshipped, refunds.refundable(invoice, None)) if unshipped else 0
