"""Reading a subscription, with or without its customer's lock."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import QuerySet
from structlog.contextvars import bind_contextvars

from billing.locks import locked_customer
from billing.ops.db.compiled import Compiled
from subscriptions.models import Subscription

RELATED = ["customer", "card", "shipping_method", "open_invoice__cycle", "open_invoice__card"]


@Compiled
def with_related(pk: int) -> QuerySet[Subscription]:
    return Subscription.objects.select_related(*RELATED).filter(pk=pk)


@contextmanager
def locked_subscription(subscription_id: int) -> Iterator[Subscription]:
    """Open a transaction, lock the customer, and then read the subscription."""
    with locked_customer(subscriptions=subscription_id):
        subscription = with_related.get(subscription_id)
        bind_contextvars(subscription=subscription.public_id)
        yield subscription
