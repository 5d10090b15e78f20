"""What must hold before a worker starts to bill anyone."""

from typing import TypeVar

from django.db.models import F, Model, QuerySet
from django.db.models.lookups import LessThan

from billing.ops.models import Shop

Row = TypeVar("Row", bound=Model)


def switched_on(shop: Shop, rows: QuerySet[Row], customer: str = "customer_id") -> QuerySet[Row]:
    """The rows of the customers whose renewals run. Raising the percentage only adds to them."""
    if shop.renewals_percent >= 100:
        return rows
    # 37 shares no factor with 100, and spreads neighbouring ids over the range.
    return rows.filter(LessThan(F(customer) * 37 % 100, shop.renewals_percent))
