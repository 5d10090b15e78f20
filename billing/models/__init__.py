from billing.models.customer import Addressed, Card, Customer
from billing.models.invoice import Invoice, InvoiceLine, InvoiceTax
from billing.models.ledger import Account, LedgerEntry, LedgerLine
from billing.models.payment import Attempt, Checkout
from billing.models.provider import EventReceipt, RateBucket, SweepCursor

__all__ = [
    "Account",
    "Addressed",
    "Attempt",
    "Card",
    "Checkout",
    "Customer",
    "EventReceipt",
    "Invoice",
    "InvoiceLine",
    "InvoiceTax",
    "LedgerEntry",
    "LedgerLine",
    "RateBucket",
    "SweepCursor",
]
