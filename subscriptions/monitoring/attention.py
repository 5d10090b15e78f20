"""Everything that has stopped, or gone wrong, and needs a person."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from billing import sweep
from billing.models import Attempt, Checkout, EventReceipt, Invoice, SweepCursor
from billing.ops import clock
from billing.ops.models import OutboxMessage
from fulfillment.models import RoastDay, Shipment
from subscriptions.models import Subscription

UNKNOWN_FOR_LONG = timedelta(minutes=15)


@dataclass(frozen=True)
class Concern:
    name: str
    summary: str
    rows: QuerySet[Any]


def concerns() -> Iterable[Concern]:
    """Every kind, whether or not it has rows now."""
    held = Shipment.objects.filter(state=Shipment.State.HELD)
    yield Concern(
        "surplus_payments",
        "Payments that were not owed. Refund them.",
        Attempt.objects.filter(surplus=True),
    )
    yield Concern(
        "old_unknown_attempts",
        "Attempts whose outcome the provider has not given for 15 minutes.",
        Attempt.objects.filter(
            resolved=False, checkout=None, created_at__lt=clock.now() - UNKNOWN_FOR_LONG
        ),
    )
    yield Concern(
        "subscriptions_set_aside",
        "Subscriptions whose renewal raised an error.",
        Subscription.objects.filter(hold=Subscription.Hold.ERROR).exclude(state="expired"),
    )
    yield Concern(
        "invoices_set_aside",
        "Invoices that could not be sent to the provider.",
        Invoice.objects.filter(state=Invoice.State.OPEN).exclude(set_aside_at=None),
    )
    yield Concern(
        "checkouts_set_aside",
        "Checkouts that could not be read. They may have been paid.",
        Checkout.objects.filter(state=Checkout.State.OPEN).exclude(set_aside_at=None),
    )
    yield Concern(
        "events_set_aside",
        "Stripe events that could not be processed.",
        EventReceipt.objects.filter(processed_at=None).exclude(set_aside_at=None),
    )
    yield Concern(
        "mail_set_aside",
        "Emails that could not be sent.",
        OutboxMessage.objects.filter(state=OutboxMessage.State.WAITING).exclude(set_aside_at=None),
    )
    yield Concern(
        "shipments_kept_back",
        "Shipments whose payment did not pass the check at the cut-off.",
        held.exclude(problem=""),
    )
    yield Concern(
        "release_waiting",
        "Roast days whose shipments wait because the provider can't be read.",
        RoastDay.objects.filter(pk__in=held.filter(problem="").values("roast_day")).exclude(
            last_error=""
        ),
    )
    yield Concern(
        "sweep_failing",
        "The provider's events are not being read, which stops renewals. Is a worker running?",
        SweepCursor.objects.exclude(last_error="", caught_up_at__gt=clock.now() - sweep.FRESH_FOR),
    )
