from django.db import models


class ClockOffset(models.Model):
    """How far the sandbox shop's clock is from real time. One row at most."""

    offset = models.DurationField()

    def __str__(self) -> str:
        return str(self.offset)
