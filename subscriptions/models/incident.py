from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from billing.ops import clock
from billing.ops.ids import id_field
from subscriptions.incident_wording import Harm, standard_wording


def harms_always_written_to() -> list[str]:
    return [Harm.NOT_OWED, Harm.UNKNOWN, Harm.DECLINED, Harm.CHECKOUT_FAILED]


def harms_written_to_if_long() -> list[str]:
    return [Harm.RENEWAL_LATE, Harm.PARCEL_HELD]


def _harms() -> "models.CharField[str, str]":
    return models.CharField(max_length=16, choices=Harm)


class Incident(models.Model):
    """A time in which customers may have been harmed, and what we say about it."""

    public_id = id_field("incident")
    title = models.CharField(max_length=200)
    # The time for which the affected customers are listed. Staff can correct both ends.
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    opened_at = models.DateTimeField(default=clock.now)
    closed_at = models.DateTimeField(null=True, blank=True)
    alerts = models.ManyToManyField("ops.Alert", related_name="+")

    wording = models.JSONField(default=standard_wording)
    # Only this is ever sent to customers, so an edit can't reach messages that are queued.
    approved_wording = models.JSONField(default=dict)
    approved_by = models.CharField(max_length=254, blank=True)
    approved_at = models.DateTimeField(null=True, blank=True)

    # The criteria for writing to a customer.
    write_always = ArrayField(_harms(), default=harms_always_written_to)
    write_if_long = ArrayField(_harms(), default=harms_written_to_if_long)
    long_hours = models.PositiveSmallIntegerField(default=2)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                models.Value(1), condition=Q(closed_at=None), name="one_open_incident"
            )
        ]
        permissions = [
            ("approve_wording", "Can approve wording"),
            ("tell_customers", "Can write to customers and set the banner"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    @property
    def is_approved(self) -> bool:
        return bool(self.wording == self.approved_wording)

    @property
    def until(self) -> datetime:
        return self.ended_at or clock.now()
