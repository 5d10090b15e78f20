"""Stores the provider's events, once each, for a worker to process."""

from collections.abc import Collection

from django.db import transaction

from billing.events import mirror
from billing.events.scrubbing import owner_of
from billing.gateway import Event
from billing.models import EventReceipt


def receive(events: Collection[Event], source: EventReceipt.Source) -> None:
    if source == EventReceipt.Source.SWEEP:  # webhooks have brought most of them
        stored = EventReceipt.objects.filter(stripe_id__in=[event.id for event in events])
        known = set(stored.values_list("stripe_id", flat=True))
        events = [event for event in events if event.id not in known]
    # One order of insertion, so that two batches of the same events can't deadlock.
    ordered = sorted(events, key=lambda event: (event.created, event.id))
    receipts = [
        EventReceipt(
            stripe_id=event.id,
            type=event.type,
            owner=owner_of(event.snapshot["data"]["object"]),
            source=source,
            urgent=event.type.startswith(("checkout.", "charge.dispute.created")),
        )
        for event in ordered
    ]
    with transaction.atomic():
        mirror.store_events(ordered)
        if source == EventReceipt.Source.WEBHOOK:
            # The sweep can get there first. What stays the sweep's, no webhook ever brought.
            EventReceipt.objects.bulk_create(
                receipts,
                update_conflicts=True,
                unique_fields=["stripe_id"],
                update_fields=["source"],
            )
        else:
            EventReceipt.objects.bulk_create(receipts, ignore_conflicts=True)
