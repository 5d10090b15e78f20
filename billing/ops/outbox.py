"""What may follow a commit by a second: written with it, and carried out by a worker."""

from collections.abc import Callable, Mapping
from datetime import datetime

import structlog
from django.db.models import Q, QuerySet

from billing.ops import clock, leases
from billing.ops.crew import Chore
from billing.ops.models import OutboxMessage

# Returns False if the message is no longer true and was dropped. It may be called twice.
Handler = Callable[[OutboxMessage], bool]

_handlers: dict[str, Handler] = {}


class NotYetError(Exception):
    """A handler can't tell yet whether its message is true."""


def register(topic: str, handler: Handler) -> None:
    _handlers[topic] = handler


def add(
    topic: str,
    *,
    about: str,
    urgent: bool = False,
    not_before: datetime | None = None,
    **payload: object,
) -> None:
    """Queue a message, once for each topic and `about`."""
    message = OutboxMessage(
        topic=topic, key=f"{topic}:{about}", urgent=urgent, not_before=not_before, payload=payload
    )
    OutboxMessage.objects.bulk_create([message], ignore_conflicts=True)


def add_or_revive(topic: str, payloads: Mapping[str, Mapping[str, object]]) -> None:
    """Queue many, by `about`. One that was dropped is queued again, since it may now be true."""
    messages = [
        OutboxMessage(topic=topic, key=f"{topic}:{about}", payload=payload)
        for about, payload in payloads.items()
    ]
    OutboxMessage.objects.filter(
        key__in=[message.key for message in messages], state=OutboxMessage.State.DROPPED
    ).update(
        state=OutboxMessage.State.WAITING,
        tries=0,
        last_error="",
        leased_until=None,
        created_at=clock.now(),
    )
    OutboxMessage.objects.bulk_create(messages, ignore_conflicts=True)


def waiting() -> QuerySet[OutboxMessage]:
    ripe = Q(not_before=None) | Q(not_before__lte=clock.now())
    messages = OutboxMessage.objects.filter(ripe, state=OutboxMessage.State.WAITING)
    return messages.order_by("-urgent", "id")


def deliver(message_id: int) -> None:
    message = waiting().filter(pk=message_id).first()
    if message is None:
        return
    structlog.contextvars.bind_contextvars(outbox=message.key)
    try:
        sent = _handlers[message.topic](message)
    except NotYetError as reason:
        leases.back_off(message, str(reason))
        return
    state = OutboxMessage.State.SENT if sent else OutboxMessage.State.DROPPED
    waiting().filter(pk=message_id).update(state=state, set_aside_at=None)


DELIVER = Chore("deliver", waiting, deliver)
