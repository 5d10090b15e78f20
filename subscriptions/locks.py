from collections.abc import Iterator
from contextlib import contextmanager

from structlog.contextvars import bind_contextvars

from billing.locks import locked_customer
from billing.models import Customer
from subscriptions.models import Subscription


@contextmanager
def locked_subscription(subscription_id: int) -> Iterator[Subscription]:
    """A transaction with the customer locked, and the subscription read after the lock."""
    with locked_customer(Customer.objects.filter(subscriptions=subscription_id)) as customer:
        related = Subscription.objects.select_related("card", "open_invoice", "shipping_method")
        subscription = related.get(pk=subscription_id)
        subscription.customer = customer
        bind_contextvars(subscription=subscription.public_id)
        yield subscription
