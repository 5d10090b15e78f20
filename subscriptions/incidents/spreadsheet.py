"""The affected people as CSV, a row for each way in which each was affected."""

import csv
from collections.abc import Iterable
from datetime import datetime
from io import StringIO

from billing.ops import clock
from billing.ops.models import Shop
from subscriptions.incident_wording import DELAYS
from subscriptions.incidents.affected import Person, lasted

HEADER = "email name customer harm about since until minutes_late meets_criteria message"


def as_csv(shop: Shop, people: Iterable[Person]) -> str:
    zone, now, sheet = shop.zone, clock.now(), StringIO()

    def local(instant: datetime | None) -> str:
        return instant.astimezone(zone).isoformat(" ", "seconds") if instant else ""

    sheet.write("\ufeff")  # Without this mark, Excel does not read UTF-8.
    # Quoted throughout, so that a spreadsheet which splits on semicolons can't split a name.
    writer = csv.writer(sheet, quoting=csv.QUOTE_ALL)
    writer.writerow(HEADER.split())
    writer.writerows(
        [
            _as_text(person.email),
            _as_text(person.name),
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
    return sheet.getvalue()


def _as_text(typed: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{typed}" if typed.lstrip().startswith(tuple("=+-@＝＋－＠")) else typed
