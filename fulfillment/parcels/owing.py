"""Finds what a customer is owed when the shop has their money and they have no parcel for it."""

from django.db.models import Exists, OuterRef, QuerySet

from billing import signals
from billing.gateway.payloads import DISPUTE_KEEPS_MONEY
from billing.locks import locked_invoice
from billing.models import Debt, Dispute, Invoice, Refund
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.ops.models import AuditEntry
from billing.refunds import debts
from billing.refunds.amounts import standing, total
from billing.refunds.refunds import is_with_the_bank
from fulfillment.models import Shipment
from fulfillment.parcels import worth


def after_dispute(dispute: Dispute) -> None:
    """Bring an invoice's debt in step with a dispute's status and parcels. Safe to repeat."""
    invoice, amount = dispute.invoice, 0
    before = debts.owed(invoice)
    keeps_money = dispute.status in DISPUTE_KEEPS_MONEY or dispute.attempt.surplus
    if keeps_money and not is_with_the_bank(invoice, None):
        canceled = invoice.shipments.filter(state=Shipment.State.CANCELED, refund=None)
        # One that failed counts too, since it is a debt of its own.
        since = invoice.refunds.filter(created_at__gte=dispute.opened_at, surplus=False)
        since = since.exclude(state=Refund.State.ABANDONED)
        counted = total(invoice.debts.filter(kind=Debt.Kind.CANCELED))
        amount = worth.paid_for(invoice, canceled) - _made_good(since) - counted
    debts.incur(invoice, Debt.Kind.CANCELED, amount)
    if debts.owed(invoice) > before:
        signals.money_owed.send(Invoice, invoice=invoice, refund=None, about=dispute.public_id)


def after_abandoning(refund: Refund) -> None:
    """Owe the customer a refund that was never made, if a parcel was canceled for it."""
    if refund.canceled_shipments.exists():
        unseen = standing(refund.invoice).filter(pk__gt=refund.pk)
        made_good = _made_good(unseen.exclude(origin=Refund.Origin.STAFF))
        if (amount := refund.amount - refund.repays - made_good) > 0:
            debts.owe_for(refund, amount)


def after_ruling(refund: Refund) -> None:
    """Owe again what a refund took off the debt, if the parcels canceled for it need that."""
    canceled = worth.paid_for(refund.invoice, refund.canceled_shipments.all())
    short = canceled - (refund.amount - refund.repays)
    debts.incur(refund.invoice, Debt.Kind.FAILED, min(short, refund.repays))


def _made_good(refunds: QuerySet[Refund]) -> int:
    """Add up what these refunds gave back that was not for a parcel or a debt of their own."""
    free = refunds.filter(canceled_shipments=None)
    return total(free) - total(free, "repays")


def unbooked_failures() -> QuerySet[Refund]:
    """Find the failed refunds that version 0.1.0 left for staff, with no debt."""
    failed = Refund.objects.filter(needs_ruling=True, state=Refund.State.FAILED)
    return failed.exclude(Exists(Debt.objects.filter(invoice=OuterRef("invoice")))).order_by("id")


def book_failure(refund_id: int) -> None:
    """Owe the customer all of an invoice's unbooked failures, less what they have had since."""
    with locked_invoice(Refund.objects.get(pk=refund_id).invoice_id) as invoice:
        failed = list(unbooked_failures().filter(invoice=invoice))
        unbooked_failures().filter(invoice=invoice).update(needs_ruling=False)
        own = [refund for refund in failed if not refund.surplus]
        if own and (amount := _left_owing(invoice, own)):
            debts.owe_for(own[-1], amount)
        for refund in failed:
            if refund.surplus and refund.attempt and refund.attempt.holds_surplus:
                debts.owe_for(refund, refund.amount)
        leases.give_up(Refund(pk=refund_id))


def _left_owing(invoice: Invoice, failed: list[Refund]) -> int:
    """Go through some failures and the invoice's other refunds in order. Returns what is left."""
    heard = AuditEntry.objects.filter(action="refund_failed")
    changes = [(heard.get(subject=refund.public_id).at, refund.amount) for refund in failed]
    others = invoice.refunds.filter(surplus=False, canceled_shipments=None)
    others = others.exclude(state=Refund.State.ABANDONED)
    changes += [(refund.created_at, refund.repays - refund.amount) for refund in others]
    left = 0
    for _, change in sorted(changes):
        left = max(left + change, 0)
    return left


BOOK_FAILURES = Chore("book_failed_refund", unbooked_failures, book_failure)
