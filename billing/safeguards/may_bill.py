"""What must hold, whatever the switches say, before a worker starts to bill anyone."""

from billing.models import Breaker, EventReceipt
from billing.ops.db.poll_cache import once_a_poll
from billing.ops.models import Shop
from billing.safeguards import sweep


@once_a_poll
def is_clear(shop: Shop) -> bool:
    stopped = shop.is_copy or not sweep.is_fresh() or breaker_is_open()
    return not (stopped or _dispute_is_unread())


@once_a_poll
def breaker_is_open() -> bool:
    return Breaker.objects.filter(opened_at__isnull=False).exists()


def _dispute_is_unread() -> bool:
    """Whether a new dispute's event has yet to get its first try. It may hold a due renewal."""
    return EventReceipt.objects.filter(
        type="charge.dispute.created", processed_at=None, urgent=True, tries=0, set_aside_at=None
    ).exists()
