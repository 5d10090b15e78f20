"""The people behind an incident's findings, and which of them the criteria choose."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256

from billing.models import Customer
from billing.ops import clock
from billing.ops.models import OutboxMessage, Shop
from subscriptions.incident_wording import Harm
from subscriptions.models import Incident
from subscriptions.operations.incidents.harms import Finding, findings

TOPIC = "incident"


@dataclass(slots=True)
class Person:
    email: str
    name: str
    # A public id. A guest whose checkout failed has none.
    customer: str = ""
    findings: list[Finding] = field(default_factory=list)
    meets_criteria: bool = False
    # "queued", "sent", "refused" or "set aside", once staff have written to them.
    message: str = ""

    @property
    def harms(self) -> list[Harm]:
        return list(dict.fromkeys(finding.harm for finding in self.findings))

    @property
    def mailbox(self) -> str:
        """A digest that stands for the address in a message's key, which goes into logs."""
        return sha256(self.email.encode()).hexdigest()[:24]

    @property
    def is_owed_a_message(self) -> bool:
        return self.meets_criteria and not self.message


def lasted(finding: Finding, now: datetime) -> timedelta:
    return (finding.until or now) - finding.since


def people(shop: Shop, incident: Incident) -> list[Person]:
    """List each affected person once: those with the gravest harm first, then by email."""
    now, long = clock.now(), timedelta(hours=incident.long_hours)
    found: dict[str, Person] = {}
    for finding in findings(shop, incident):
        person = found.setdefault(finding.email, Person(finding.email, finding.name))
        person.findings.append(finding)
        person.meets_criteria |= finding.harm in incident.write_always or (
            finding.harm in incident.write_if_long and lasted(finding, now) > long
        )
    known = Customer.objects.filter(email__in=found).values_list("email", "public_id", "name")
    for email, public_id, name in known:
        found[email].customer, found[email].name = public_id, name
    written = _written_to(incident)
    for person in found.values() if written else ():
        person.message = written.get(person.customer) or written.get(person.mailbox, "")
    gravity = {harm: place for place, harm in enumerate(Harm)}
    return sorted(found.values(), key=lambda p: (gravity[p.findings[0].harm], p.email))


def about(incident: Incident, person: Person) -> str:
    """The key of a person's message, which names both their mailbox and their account.

    A guest may subscribe meanwhile, and a customer may change email.
    """
    return f"{incident.public_id}:{person.mailbox}:{person.customer or 'guest'}"


def _written_to(incident: Incident) -> dict[str, str]:
    messages = OutboxMessage.objects.filter(key__startswith=f"{TOPIC}:{incident.public_id}:")
    written = {}
    for key, state, set_aside_at in messages.values_list("key", "state", "set_aside_at"):
        waiting = "set aside" if set_aside_at else "queued"
        words = {OutboxMessage.State.WAITING.value: waiting, OutboxMessage.State.REFUSED: "refused"}
        for name in key.split(":")[2:]:
            written[name] = words.get(state, "sent")
    return written
