"""The affected people as CSV, a row for each way in which each was affected."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from billing.ops import clock
from billing.ops.files import spreadsheets
from billing.ops.models import Shop
from subscriptions.incident_wording import DELAYS
from subscriptions.operations.incidents.affected import Person, lasted

HEADER = "email name customer harm about since until minutes_late meets_criteria message"


def lines(shop: Shop, people: Iterable[Person]) -> Iterator[str]:
    zone, now = shop.zone, clock.now()

    def local(instant: datetime | None) -> str:
        return instant.astimezone(zone).isoformat(" ", "seconds") if instant else ""

    rows = (
        [
            person.email,
            person.name,
            person.customer or "guest",
            finding.harm.label,
            finding.about,
            local(finding.since),
            local(finding.until),
            int(lasted(finding, now).total_seconds() // 60) if finding.harm in DELAYS else "",
            "yes" if person.meets_criteria else "no",
            person.message,
        ]
        for person in people
        for finding in person.findings
    )
    return spreadsheets.lines(HEADER.split(), rows)
