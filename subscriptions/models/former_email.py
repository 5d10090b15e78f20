from django.db import models

from billing.models import Customer
from billing.ops import clock


class FormerEmail(models.Model):
    """An email address that a customer has moved away from. It may since be another's."""

    customer = models.ForeignKey(Customer, models.PROTECT, related_name="+")
    email = models.EmailField(db_index=True)
    until = models.DateTimeField(default=clock.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.email
