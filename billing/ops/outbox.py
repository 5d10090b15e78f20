"""What may follow a commit by a second: written with it, and carried out by a worker."""

from collections.abc import Callable, Mapping
from datetime import datetime

import structlog
from django.db.models import Q, QuerySet

from billing.ops import clock, leases, prepared
from billing.ops.compiled import Compiled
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
    prepared.insert(message, unless_there=True)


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
    return _ripe_at(clock.now()).order_by("-urgent", "id")


def _ripe_at(now: datetime) -> QuerySet[OutboxMessage]:
    ripe = Q(not_before=None) | Q(not_before__lte=now)
    return OutboxMessage.objects.filter(ripe, state=OutboxMessage.State.WAITING)


_still_waiting = Compiled(lambda pk, now: _ripe_at(now).filter(pk=pk))

FINISH = """
UPDATE ops_outboxmessage SET state = $2, set_aside_at = NULL WHERE id = $1 AND state = 'waiting'
"""


def deliver(message_id: int) -> None:
    message = _still_waiting.first(message_id, clock.now())
    if message is None:
        return
    structlog.contextvars.bind_contextvars(outbox=message.key)
    try:
        sent = _handlers[message.topic](message)
    except NotYetError as reason:
        leases.back_off(message, str(reason))
        return
    state = OutboxMessage.State.SENT if sent else OutboxMessage.State.DROPPED
    prepared.run(FINISH, message_id, state.value)


DELIVER = Chore("deliver", waiting, deliver)
