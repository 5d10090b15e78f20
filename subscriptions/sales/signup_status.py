"""What is known of a signup's payment, for the return page and for API clients that poll."""

from django.db import models

from billing.payments import checkouts
from subscriptions.models import Signup


class Status(models.TextChoices):
    UNPAID = "unpaid", "You have not been charged."
    CHECKING = "checking", "We are checking with your bank; don't pay again."
    PAID = "paid", "Your payment went through."


def find(public_id: str) -> Signup | None:
    # PostgreSQL refuses to compare text that holds a NUL.
    return Signup.objects.filter(public_id=public_id).first() if public_id.isprintable() else None


def ask(signup: Signup) -> Status:
    """Find whether a signup is paid. It asks the provider, and waits for no webhook or worker."""
    checkout = signup.checkouts.last()
    unpaid = checkout is None or checkouts.seen_unpaid(checkout)
    signup.refresh_from_db()
    if signup.paid_at:
        return Status.PAID
    return Status.UNPAID if unpaid else Status.CHECKING
