import pgtrigger
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from billing.ops import clock

WORDS = {"system": "Nextbag", "paged": "Urgent alert"}


class AuditEntry(models.Model):
    """Who did what to which row, when and why."""

    at = models.DateTimeField(default=clock.now)
    actor_kind = models.CharField(max_length=16, db_index=True)
    actor = models.CharField(max_length=254, blank=True)
    action = models.CharField(max_length=64, db_index=True)
    subject = models.CharField(max_length=40, db_index=True)
    reason = models.TextField(blank=True)
    details = models.JSONField(default=dict, encoder=DjangoJSONEncoder, blank=True)

    class Meta:
        verbose_name_plural = "audit entries"
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return self.headline

    @property
    def who(self) -> str:
        if self.actor_kind == "staff":
            return self.actor
        return self.in_words(self.actor_kind)

    @property
    def headline(self) -> str:
        if self.action == "state_changed":
            source, target = self.details.get("source") or "new", self.details.get("target")
            return f"{_words(source).capitalize()} → {_words(target)}"
        return self.in_words(self.action)

    @staticmethod
    def in_words(name: str) -> str:
        """Write an action, or a kind of actor, for a person."""
        return WORDS.get(name) or _words(name).capitalize()


def _words(name: object) -> str:
    return str(name).replace("_", " ")
