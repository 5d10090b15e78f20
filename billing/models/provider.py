"""Our own state about the provider: events to process, the sweep's place, and its limits."""

from django.db import models

from billing.ops import clock
from billing.ops.models import Leased, Retried


class EventReceipt(Retried):
    """The work state of one event. Its payload is in dj-stripe's table, under the same id."""

    class Source(models.TextChoices):
        WEBHOOK = "webhook"
        SWEEP = "sweep"

    stripe_id = models.CharField(max_length=255, unique=True)
    type = models.CharField(max_length=250)
    # As `scrubbing.owner_of` names it.
    owner = models.CharField(max_length=255, blank=True, db_index=True)
    source = models.CharField(max_length=8, choices=Source)
    # Someone may be waiting at a checkout, or renewals for news of a dispute.
    urgent = models.BooleanField(default=False)
    received_at = models.DateTimeField(default=clock.now)
    processed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "Stripe event"
        indexes = [
            models.Index(
                fields=["-urgent", "id"],
                condition=models.Q(processed_at=None),
                name="event_unprocessed",
            )
        ]

    def __str__(self) -> str:
        return self.stripe_id


class ErasedOwner(models.Model):
    """The id of something erased.

    What Stripe later says of it is stored without personal details.
    """

    name = models.CharField(max_length=255, primary_key=True)

    def __str__(self) -> str:
        return self.name


class SweepCursor(Leased):
    """How far the provider's list of events has been read. There is one row."""

    # Unix times on the provider's clock: where a pass stops, and the newest event stored.
    since = models.BigIntegerField(default=0)
    newest = models.BigIntegerField(default=0)
    # When the last finished pass began.
    caught_up_at = models.DateTimeField(null=True, blank=True)
    # Which database the latest pass began in, and whether one has finished there.
    database = models.CharField(max_length=120, blank=True)
    database_since = models.DateTimeField(null=True, blank=True)
    vouched = models.BooleanField(default=False)
    # The pass under way, so that it can go on after a failure.
    pass_began_at = models.DateTimeField(null=True, blank=True)
    pass_newest = models.BigIntegerField(default=0)
    pass_after = models.CharField(max_length=255, blank=True)
    # How far the notes on Stripe's customers have been read, since the database was started.
    notes_after = models.CharField(max_length=260, blank=True, db_default="", editable=False)
    last_error = models.TextField(blank=True)

    def __str__(self) -> str:
        return "Event sweep"


class RateBucket(models.Model):
    name = models.CharField(max_length=80, primary_key=True)
    # When the next call may go.
    free_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class CallPlace(Leased):
    """Room for one request in progress at the provider. It is free unless it is leased."""

    number = models.IntegerField(primary_key=True)

    def __str__(self) -> str:
        return f"Place {self.number}"


class CallWaiter(Leased):
    """A call that waits for a place. The lowest rank goes first, and then the lowest id."""

    rank = models.SmallIntegerField()

    def __str__(self) -> str:
        return f"Waiter {self.pk}"
