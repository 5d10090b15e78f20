from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import Shop
from subscriptions.lifecycle.customer_view import Outlook
from subscriptions.models import Subscription


class ChangeRefusedError(Exception):
    """Nothing was changed. The message is for the customer."""

    code = "refused"


class StaleError(ChangeRefusedError):
    code = "stale"

    def __init__(self) -> None:
        super().__init__(
            "Your subscription or its price has changed since you looked, so we changed nothing. "
            "Please look again."
        )


@dataclass(frozen=True)
class Occasion:
    """What a change works on. The customer is locked, and `before` was read under the lock."""

    shop: Shop
    subscription: Subscription
    before: Outlook
    actor: Actor
    reason: str

    def record(self, action: str, **details: object) -> None:
        audit.record(self.actor, action, self.subscription, reason=self.reason, **details)


class Change(ABC):
    name: ClassVar[str]

    @classmethod
    def obstacle(cls, outlook: Outlook) -> str:
        """Why no change of this kind can be made just now, if none can."""
        return not_running(outlook)

    @classmethod
    def refusal(cls, outlook: Outlook) -> str:
        if not outlook.subscription.is_live:
            return "This subscription has not moved here yet. Change it where you did before."
        return cls.obstacle(outlook)

    def only_stops_charges(self, before: Outlook) -> bool:
        """Such a wish stands even if the subscription has moved on since the preview."""
        return False

    @abstractmethod
    def make(self, occasion: Occasion) -> list[str]:
        """Write the change and say what it does. A preview rolls this back."""

    def follow_through(self, occasion: Occasion) -> None:  # noqa: B027
        """What a preview must not do, because a rollback would not undo it."""


def not_running(outlook: Outlook) -> str:
    if outlook.subscription.is_running:
        return ""
    if outlook.can_undo_cancel:
        return "This subscription is canceled. Undo the cancellation first."
    return "This subscription has ended."


def no_boxes(outlook: Outlook) -> str:
    """Prepaid boxes still come after a cancellation."""
    return "" if outlook.owed else not_running(outlook)
