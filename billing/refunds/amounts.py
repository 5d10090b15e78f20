"""The sums that refunds and debts share."""

from fractions import Fraction
from typing import Any

from django.db.models import QuerySet, Sum

from billing import money
from billing.models import Invoice, Refund


def total(rows: QuerySet[Any], field: str = "amount") -> int:
    return int(rows.aggregate(sum=Sum(field, default=0))["sum"])


def standing(invoice: Invoice) -> QuerySet[Refund]:
    """Find the refunds that count against an invoice's own payment."""
    return invoice.refunds.filter(state__in=Refund.STANDING, surplus=False)


def tax_after(invoice: Invoice, earlier: QuerySet[Refund], amount: int) -> int:
    """Work out the tax in an amount that goes back after some earlier refunds.

    It is in proportion, and rounded so that refunding all returns all of it.
    """
    share = min(Fraction(total(earlier) + amount, invoice.gross), Fraction(1))
    tax = money.rounded(invoice.tax * share, invoice.currency) - total(earlier, "tax")
    return max(min(tax, amount), 0)
