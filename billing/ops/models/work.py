"""Columns for rows that hold work. Leases and backoff run on real time."""

from django.db import models

from billing.ops import clock


class Leased(models.Model):
    # No worker claims the row before this: another has it, or it is backing off.
    leased_until = models.DateTimeField(null=True, blank=True, editable=False)
    # The lease as it was claimed. If it ends unchanged, the worker never gave the row back.
    claimed_until = models.DateTimeField(null=True, blank=True, editable=False)
    # How many claims in a row there have been since a worker last gave it back.
    claims = models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        abstract = True

    def set_aside(self, error: str) -> bool:
        """Keep workers off the row until staff hand it back.

        Returns False if that can't be done.
        """
        return False


class Retried(Leased):
    tries = models.PositiveSmallIntegerField(default=0, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    set_aside_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        abstract = True

    def set_aside(self, error: str) -> bool:
        fields = {"last_error": error, "leased_until": None, "set_aside_at": clock.now()}
        type(self)._default_manager.filter(pk=self.pk).update(**fields)
        return True
