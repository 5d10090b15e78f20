from django.db import models

from billing.ops.db.compiled import Compiled
from billing.ops.models import Leased
from subscriptions import notice_kinds as kinds
from subscriptions.notice_kinds import Notice


class Opening(models.Model):
    """The owner's first words for one notice. A notice with no row has its default."""

    PREFIX = "opening-"

    public_id = models.CharField("id", max_length=40, primary_key=True)
    text = models.TextField()

    class Meta:
        verbose_name = "email"

    def __str__(self) -> str:
        return self.notice.title

    @classmethod
    def of(cls, notice: Notice) -> "Opening":
        public_id = cls.PREFIX + notice.name
        return _opening.first(public_id) or cls(public_id=public_id)

    @property
    def notice(self) -> Notice:
        return kinds.ALL[self.public_id.removeprefix(self.PREFIX)]

    @property
    def words(self) -> str:
        return self.text or self.notice.opening


_opening = Compiled(lambda pk: Opening.objects.filter(pk=pk))


class ReminderRound(Leased):
    """How far the morning's look at every subscription has got. There is one row."""

    finished_on = models.DateField()
    started_on = models.DateField(null=True)
    after_id = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Reminders up to {self.finished_on}"
