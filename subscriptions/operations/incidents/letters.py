"""Writing to the people whom the criteria choose, once each."""

from collections.abc import Mapping, Sequence

from billing.models import Customer
from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.messages import mail, outbox
from billing.ops.models import OutboxMessage, Shop
from subscriptions.emails.letters import Letter, render
from subscriptions.models import Incident
from subscriptions.operations.incidents import affected, charges
from subscriptions.operations.incidents.handling import IncidentError, locked_as_seen

BATCH_SIZE = 2000


def send(*, incident_id: int, seen: str, actor: Actor) -> int:
    """Queue the message for those who meet the criteria and have not had it. Returns how many."""
    with locked_as_seen(incident_id, seen) as incident:
        if not incident.is_approved:
            raise IncidentError("The wording must be approved first.")
        owed = [p for p in affected.people(Shop.load(), incident) if p.is_owed_a_message]
        for start in range(0, len(owed), BATCH_SIZE):
            batch = owed[start : start + BATCH_SIZE]
            payloads = {affected.about(incident, p): _facts(incident, p) for p in batch}
            outbox.add_or_revive(affected.TOPIC, payloads)
        if owed:
            audit.record(actor, "wrote_to_customers", incident, people=len(owed))
        return len(owed)


def _facts(incident: Incident, person: affected.Person) -> dict[str, object]:
    return {
        "incident_id": incident.pk,
        "harms": person.harms,
        "references": sorted({finding.reference for finding in person.findings}),
        **({"customer": person.customer} if person.customer else {"guest": person.email}),
    }


def write(
    shop: Shop, wording: Mapping[str, str], *, harms: Sequence[str], charged: Sequence[str]
) -> Letter:
    """Write one person's message. It names nobody: anyone may have typed a guest's details."""
    context = {
        "now": clock.now(),
        "opening": wording["opening"],
        "paragraphs": [wording[harm] for harm in harms],
        "charged": charged,
        "closing": wording["closing"],
    }
    return render(shop, "incident", wording["subject"], context)


def _deliver(message: OutboxMessage) -> bool:
    shop, facts = Shop.load(), message.payload
    incident = Incident.objects.get(pk=facts["incident_id"])
    customer = facts.get("customer", "")
    email = Customer.objects.get(public_id=customer).email if customer else facts["guest"]
    charged = charges.statement(
        shop, email=email, since=incident.began_at, references=facts["references"]
    )
    letter = write(shop, incident.approved_wording, harms=facts["harms"], charged=charged)
    mail.send(shop, key=message.key, to=email, customer=customer, **vars(letter))
    return True


outbox.register(affected.TOPIC, _deliver)
