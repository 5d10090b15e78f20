from datetime import datetime

from billing.ops import outbox
from billing.ops.models import Shop
from subscriptions.models import Subscription
from subscriptions.notice_kinds import ENDED, Notice


def queue(
    notice: Notice,
    subscription: Subscription,
    *,
    about: str = "",
    urgent: bool = False,
    not_before: datetime | None = None,
    **facts: object,
) -> None:
    """Queue a notice, once for each subscription and `about`."""
    outbox.add(
        notice.name,
        about=f"{subscription.public_id}:{about}",
        urgent=urgent,
        not_before=not_before,
        subscription_id=subscription.pk,
        **facts,
    )


def queue_ended(shop: Shop, subscription: Subscription) -> None:
    """Time runs out at midnight. The news waits for the morning."""
    queue(ENDED, subscription, not_before=shop.reminders_begin_at(shop.today()))
