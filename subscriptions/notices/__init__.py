"""Emails to customers. docs/emails.md lists them.

Whatever makes a notice true queues it, or `reminders` does each morning. Just before it goes,
`sending` checks it against the present state, and `letters` writes it.
"""

from subscriptions.notice_kinds import (
    CANCELED,
    ENDED,
    FRESH_LINK,
    PAYMENT_FAILED,
    RECEIPT,
    REFUNDED,
    WELCOME,
)
from subscriptions.notices.queueing import (
    queue,
    queue_ended,
    queue_for_all,
    queue_for_gift,
    queue_sold_out,
)

__all__ = [
    "CANCELED",
    "ENDED",
    "FRESH_LINK",
    "PAYMENT_FAILED",
    "RECEIPT",
    "REFUNDED",
    "WELCOME",
    "queue",
    "queue_ended",
    "queue_for_all",
    "queue_for_gift",
    "queue_sold_out",
]
