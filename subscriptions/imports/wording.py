"""An outcome, for a person to read."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from billing import money
from billing.ops.audit_words import with_dates_in_full
from billing.ops.files import spreadsheets
from subscriptions.imports.importing import Outcome

HEADER = ["row", "email", "state", "unit price", "next three renewals", "note"]
ABSENT_SHOWN = 20


def sentences(summary: dict[str, Any], currency: str, *, done: bool) -> Iterator[str]:
    counts = "{created:,} new, {updated:,} updated, {unchanged:,} unchanged.".format(**summary)
    yield f"Imported, and on hold until you take them live: {counts}" if done else counts
    soon = summary["next_7_days"]
    total = money.show(soon["total"], currency)
    yield f"Renewals in the next 7 days, once they are live: {soon['renewals']:,}, for {total}."
    if summary["passed"]:
        yield f"Dates that have passed: {summary['passed']:,}. You decide on them at go-live."
    if need := summary["need_card"]:
        why = ", ".join(f"{cause}: {count:,}" for cause, count in need.items())
        yield f"Must enter a card again: {sum(need.values()):,} ({why})."
    if summary["roast_guessed"]:
        yield f"Items with no roast, which get their coffee's first: {summary['roast_guessed']:,}."
    if absent := summary["absent"]:
        names = ", ".join(absent[:ABSENT_SHOWN]) + "…" * (len(absent) > ABSENT_SHOWN)
        yield f"Waiting to go live, but not in this file ({len(absent):,}): {names}."
        yield "If any of those has canceled since, end it here before you go live."


def table(outcome: Outcome) -> Iterator[list[object]]:
    currency = outcome.shop.currency
    for row in outcome.rows():
        passed = with_dates_in_full(f"{row['passed']} has passed.") if row["passed"] else ""
        card = f"Needs a card: {row['needs_card']}." if row["needs_card"] else ""
        state = "paused" if row["paused"] else str(row["state"])
        price, renewals = money.show(row["price"], currency), ", ".join(row["renewals"])
        yield [row["row"], row["email"], state, price, renewals, f"{passed} {card}".strip()]


def as_csv(outcome: Outcome) -> str:
    faults = (
        [row, "", "refused", "", "", f"{column}: {words}"] for row, column, words in outcome.faults
    )
    return "".join(spreadsheets.lines(HEADER, chain(faults, table(outcome))))
