"""Columns for rows that hold work. Leases and backoff run on real time."""

from django.db import models


class Leased(models.Model):
    # No worker claims the row before this: another has it, or it is backing off.
    leased_until = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        abstract = True


class Retried(Leased):
    tries = models.PositiveSmallIntegerField(default=0, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    set_aside_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        abstract = True
