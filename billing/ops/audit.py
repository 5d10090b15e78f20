from dataclasses import dataclass
from typing import Literal, Protocol

from billing.ops.models import AuditEntry


@dataclass(frozen=True)
class Actor:
    kind: Literal["system", "customer", "staff", "token"]
    # A member of staff's email, or a public id: an entry can't be erased, so it names no customer.
    name: str = ""


SYSTEM = Actor("system")


class Subject(Protocol):
    @property
    def public_id(self) -> str: ...


def record(
    actor: Actor, action: str, subject: Subject, *, reason: str = "", **details: object
) -> None:
    AuditEntry.objects.create(
        actor_kind=actor.kind,
        actor=actor.name,
        action=action,
        subject=subject.public_id,
        reason=reason,
        details=details,
    )
