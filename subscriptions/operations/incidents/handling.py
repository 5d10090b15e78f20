"""Opening an incident, what staff decide while it lasts, and closing it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from hashlib import sha256

import structlog
from django.db import OperationalError, transaction
from django.db.models import Max
from django.dispatch import receiver
from django.utils.text import Truncator

from billing.ops import audit, clock
from billing.ops.audit import SYSTEM, Actor
from billing.ops.models import Alert, Shop
from billing.ops.signals import alert_opened
from subscriptions.models import Incident
from subscriptions.operations.incidents import support

# Trouble begins before an alert can tell. Staff correct the time once they know it.
BEFORE_THE_ALERT = timedelta(minutes=30)
# What decides who is told what.
DECISIVE = ["wording", "write_always", "write_if_long", "long_hours", "began_at", "ended_at"]

log = structlog.get_logger(__name__)


class IncidentError(Exception):
    pass


@receiver(alert_opened)
def _on_alert(alert: Alert, **_: object) -> None:
    if alert.severity != "page":
        return
    try:
        with transaction.atomic():
            incident, _new = open_incident(title=alert.summary, actor=SYSTEM)
            incident.alerts.add(alert)
            audit.record(SYSTEM, "paged", incident, alert=alert.name)
    except Exception:
        # This is the alert's own transaction, and the alert must go out whatever happens here.
        log.exception("incident_not_opened", alert=alert.name)


@transaction.atomic
def open_incident(
    *, title: str, actor: Actor, began_at: datetime | None = None
) -> tuple[Incident, bool]:
    """Open an incident unless one is open. Returns it, locked, and whether it is new."""
    if began_at is None:
        last = Incident.objects.aggregate(ended=Max("ended_at"))["ended"]
        began_at = max(filter(None, [clock.now() - BEFORE_THE_ALERT, last]))
    incident, new = Incident.objects.select_for_update().get_or_create(
        closed_at=None, defaults={"title": Truncator(title).chars(200), "began_at": began_at}
    )
    if new:
        audit.record(actor, "incident_opened", incident)
        support.tell(
            incident, "opened", "Incident", "An incident is open, and customers may write in."
        )
    return incident, new


@contextmanager
def _locked(incident_id: int) -> Iterator[Incident]:
    with transaction.atomic():
        try:
            incident = Incident.objects.select_for_update(no_key=True).get(pk=incident_id)
        except OperationalError as error:
            # Queueing thousands of messages can outlast another request's wait for the lock.
            raise IncidentError(
                "Someone else is changing this incident, or writing to its customers, so nothing "
                "was done. Look again in a moment."
            ) from error
        yield incident


def digest(incident: Incident) -> str:
    values = [getattr(incident, name) for name in DECISIVE]
    return sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


@contextmanager
def locked_as_seen(incident_id: int, seen: str) -> Iterator[Incident]:
    """Lock an incident, unless its `digest` is no longer the one that staff were shown."""
    with _locked(incident_id) as incident:
        if digest(incident) != seen:
            raise IncidentError(
                "The wording, criteria or times have changed since you opened the page, so "
                "nothing was done. Read them again."
            )
        yield incident


def amend(*, incident_id: int, actor: Actor, **fields: object) -> bool:
    """Change the title, the times or the criteria. False if they were so already."""
    with _locked(incident_id) as incident:
        if not incident.is_open and fields.get("ended_at", True) is None:
            raise IncidentError("A closed incident needs an end, so nothing was changed.")
        changed = {name: new for name, new in fields.items() if getattr(incident, name) != new}
        if changed:
            Incident.objects.filter(pk=incident_id).update(**changed)
            audit.record(actor, "incident_amended", incident, reason="", **changed)
        return bool(changed)


def reword(*, incident_id: int, actor: Actor, wording: dict[str, str]) -> bool:
    with _locked(incident_id) as incident:
        changed = {part: new for part, new in wording.items() if incident.wording[part] != new}
        if changed:
            incident.wording |= changed
            incident.save(update_fields=["wording"])
            audit.record(actor, "wording_edited", incident, parts=", ".join(changed))
        return bool(changed)


def approve(*, incident_id: int, seen: str, actor: Actor) -> bool:
    with locked_as_seen(incident_id, seen) as incident:
        if incident.is_approved:
            return False
        told = support.wording_in_force(incident)
        incident.approved_wording = incident.wording
        incident.approved_by, incident.approved_at = actor.name, clock.now()
        incident.save(update_fields=["approved_wording", "approved_by", "approved_at"])
        parts = incident.wording.items()
        words = "\n".join(f"{part.replace('_', ' ')}: {text}" for part, text in parts)
        audit.record(actor, "wording_approved", incident, reason=words)
        if support.wording_in_force(incident) != told:
            news = f"{actor.name} has approved new wording."
            support.tell(incident, f"approved:{incident.approved_at}", "New wording", news)
        return True


def set_banner(*, incident_id: int, actor: Actor, text: str) -> None:
    """Put up the shop's banner or, with no text, take it down."""
    with _locked(incident_id) as incident:
        if not incident.is_open:
            raise IncidentError("This incident is closed, so the banner was left as it is.")
        _put_up(text, incident, actor)


def _put_up(text: str, incident: Incident, actor: Actor) -> None:
    if Shop.objects.exclude(banner=text).update(banner=text):
        audit.record(actor, "banner_set" if text else "banner_removed", incident, reason=text)


def close(*, incident_id: int, actor: Actor, reason: str) -> bool:
    with _locked(incident_id) as incident:
        if not incident.is_open:
            return False
        incident.closed_at, incident.ended_at = clock.now(), incident.until
        incident.save(update_fields=["closed_at", "ended_at"])
        _put_up("", incident, actor)
        audit.record(actor, "incident_closed", incident, reason=reason)
        support.tell(incident, "closed", "Incident closed", "The incident is closed.")
        return True
