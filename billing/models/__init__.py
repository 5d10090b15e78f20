from billing.models.customer import Addressed, Card, Customer
from billing.models.invoice import Invoice, InvoiceLine, InvoiceTax
from billing.models.ledger import Account, LedgerEntry, LedgerLine
from billing.models.payment import Attempt, Checkout
from billing.models.provider import EventReceipt, RateBucket, SweepCursor
from billing.models.stoppage import Breaker, CallCount, ForgottenPayment, Restore, Stoppage

__all__ = [
    "Account",
    "Addressed",
    "Attempt",
    "Breaker",
    "CallCount",
    "Card",
    "Checkout",
    "Customer",
    "EventReceipt",
    "ForgottenPayment",
    "Invoice",
    "InvoiceLine",
    "InvoiceTax",
    "LedgerEntry",
    "LedgerLine",
    "RateBucket",
    "Restore",
    "Stoppage",
    "SweepCursor",
]
