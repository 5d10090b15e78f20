"""The one lock order: the customer's row first, then read again whatever is to be changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet
from structlog.contextvars import bind_contextvars

from billing.models import Attempt, Customer, Invoice


@contextmanager
def locked_customer(customers: QuerySet[Customer]) -> Iterator[Customer]:
    """A transaction that holds the lock on the one customer that the query finds."""
    with transaction.atomic(savepoint=False):
        yield customers.select_for_update(no_key=True, of=["self"]).get()


@contextmanager
def locked_invoice(invoice_id: int) -> Iterator[Invoice]:
    with locked_customer(Customer.objects.filter(invoices=invoice_id)) as customer:
        invoice = Invoice.objects.select_related("card").get(pk=invoice_id)
        invoice.customer = customer
        name_in_logs(invoice)
        yield invoice


@contextmanager
def locked_attempt(attempt_id: int) -> Iterator[Attempt]:
    with locked_customer(Customer.objects.filter(invoices__attempts=attempt_id)) as customer:
        attempt = Attempt.objects.select_related("invoice", "card").get(pk=attempt_id)
        attempt.invoice.customer = customer
        name_in_logs(attempt.invoice, attempt)
        yield attempt


def name_in_logs(invoice: Invoice, attempt: Attempt | None = None) -> None:
    bind_contextvars(**invoice.labels, invoice=invoice.public_id)
    if attempt:
        bind_contextvars(attempt=attempt.public_id)
