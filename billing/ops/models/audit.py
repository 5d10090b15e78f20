import pgtrigger
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from billing.ops import clock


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
        return f"{self.subject}: {self.action}"

    @property
    def who(self) -> str:
        if self.actor_kind == "staff":
            return self.actor
        return "Nextbag" if self.actor_kind == "system" else self.actor_kind.capitalize()

    @property
    def headline(self) -> str:
        if self.action == "state_changed":
            source, target = self.details.get("source") or "new", self.details.get("target")
            return f"{_words(source).capitalize()} → {_words(target)}"
        return _words(self.action).capitalize()

    def particulars(self, **shown: object) -> str:
        """The entry's details, in words. `shown` has what to say in the place of some."""
        details = {} if self.action == "state_changed" else self.details | shown
        return ", ".join(f"{_words(name)}: {value}" for name, value in details.items())


def _words(name: object) -> str:
    return str(name).replace("_", " ")
