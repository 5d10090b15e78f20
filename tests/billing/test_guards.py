"""The database refuses what the code must never do."""

import pytest
from django.db import DatabaseError, transaction

from billing.models import Attempt, Invoice, InvoiceLine, LedgerEntry, LedgerLine
from billing.ops.models import AuditEntry
from fulfillment.models import Shipment
from subscriptions.models import Cycle


def unbalanced_entry():
    entry = LedgerEntry.objects.create(kind="payment", source="x", booked_on="2027-01-15")
    LedgerLine.objects.create(entry=entry, account="sales", amount=1)


def two_unresolved_attempts():
    for number in (2, 3):
        Attempt.objects.create(invoice=Invoice.objects.get(), number=number, key=str(number))


def second_cycle_for_a_period():
    cycle, invoice = Cycle.objects.get(), Invoice.objects.get()
    invoice.pk, invoice.public_id, invoice.reference = None, "other", "other"
    invoice.save()
    cycle.pk, cycle.invoice = None, invoice
    cycle.save()


FORBIDDEN = {
    "does not balance": unbalanced_entry,
    "one_unresolved_attempt": two_unresolved_attempts,
    "one_cycle_a_period": second_cycle_for_a_period,
    "billing_ledgerline": lambda: LedgerLine.objects.update(amount=0),
    "billing_invoiceline": lambda: InvoiceLine.objects.update(unit_price=1),
    "billing_invoice table": lambda: Invoice.objects.update(subtotal=1900, total=2400),
    "from .paid. to .open.": lambda: Invoice.objects.update(state="open"),
    "from .held. to .shipped.": lambda: Shipment.objects.update(state="shipped"),
    "ops_auditentry": lambda: AuditEntry.objects.all().delete(),
}


@pytest.mark.parametrize("message", FORBIDDEN)
def test_the_database_is_the_last_guard(shop, message):
    shop.subscription()

    with pytest.raises(DatabaseError, match=message), transaction.atomic():
        FORBIDDEN[message]()
