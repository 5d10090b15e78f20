from django.db import models

from billing.ops import clock
from billing.ops.ids import id_field
from billing.ops.models import Retried
from fulfillment.models.roast_day import RoastDay
from fulfillment.models.shipment import Shipment


class Task(Retried):
    """One thing to be done to many parcels."""

    class Kind(models.TextChoices):
        EXPORT = "export", "Export of orders"
        TRACKING = "tracking", "Import of tracking"
        PACK = "pack", "Packing"
        SUBSTITUTE = "substitute", "Substitution"
        POSTPONE = "postpone", "Postponement"

    public_id = id_field("task")
    kind = models.CharField(max_length=16, choices=Kind)
    roast_day = models.ForeignKey(RoastDay, models.CASCADE, null=True, blank=True, related_name="+")
    by = models.CharField(max_length=254)
    terms = models.JSONField(default=dict)
    # Staff are being shown what it would do. No worker takes it until they confirm.
    is_draft = models.BooleanField(db_default=False)
    # What it does, in sentences, one a line.
    summary = models.TextField(blank=True, db_default="")
    # Parcels' ids, or a file's rows. They are dropped when it is finished.
    items = models.JSONField(default=list)
    total = models.PositiveIntegerField()
    done = models.PositiveIntegerField(default=0)
    counts = models.JSONField(default=dict)
    errors = models.JSONField(default=list)
    created_at = models.DateTimeField(default=clock.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "bulk task"

    def __str__(self) -> str:
        return self.get_kind_display()


class OrderRow(models.Model):
    """One parcel's part of an export."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="rows", db_index=False)
    shipment = models.ForeignKey(Shipment, models.PROTECT, related_name="+")
    text = models.TextField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["task", "shipment"], name="one_row_a_parcel")
        ]

    def __str__(self) -> str:
        return self.text
