"""What must hold, whatever the switches say, before a worker starts to bill anyone."""

from billing import sweep
from billing.models import Breaker
from billing.ops.glance import once_a_glance
from billing.ops.models import Shop


def is_clear(shop: Shop) -> bool:
    return not shop.is_copy and sweep.is_fresh() and not breaker_is_open()


@once_a_glance
def breaker_is_open() -> bool:
    return Breaker.objects.exclude(opened_at=None).exists()
