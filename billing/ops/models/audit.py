import pgtrigger
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from billing.ops import clock


class AuditEntry(models.Model):
    """Who did what to which row, when and why."""

    at = models.DateTimeField(default=clock.now)
    actor_kind = models.CharField(max_length=16)
    actor = models.CharField(max_length=254, blank=True)
    action = models.CharField(max_length=64)
    subject = models.CharField(max_length=40, db_index=True)
    reason = models.TextField(blank=True)
    details = models.JSONField(default=dict, encoder=DjangoJSONEncoder, blank=True)

    class Meta:
        verbose_name_plural = "audit entries"
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"{self.subject}: {self.action}"
