"""A dry run, or an import: all of a file or nothing of it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db import transaction

from billing.ops.audit import Actor
from billing.ops.files.tables import TableError
from billing.ops.models import Shop
from subscriptions import boxes
from subscriptions.catalog import quotes
from subscriptions.imports import cards, matching, reading, writing
from subscriptions.imports.entries import Entry, Fault, State
from subscriptions.imports.layouts import Options
from subscriptions.imports.matching import Match
from subscriptions.imports.reading import Reading
from subscriptions.models import Item, TaxRate

WEEK = timedelta(days=7)


@dataclass
class Outcome:
    shop: Shop
    reading: Reading
    match: Match
    # With any left, the file has not been looked at to its end.
    cards_left: int = 0

    @property
    def faults(self) -> list[Fault]:
        return self.reading.faults + self.match.faults

    def rows(self) -> Iterator[dict[str, Any]]:
        today = self.shop.today()
        for entry in self.reading.entries:
            passed = entry.passed(today)
            yield {
                "row": entry.row,
                "email": entry.email,
                "state": entry.state,
                "paused": entry.paused,
                "price": entry.lines[0].unit_price,
                "renewals": [day.isoformat() for day in entry.charges(today)],
                "passed": passed and passed.isoformat(),
                "needs_card": entry.no_card if entry.state == State.ACTIVE else "",
            }

    def summary(self) -> dict[str, Any]:
        """Count what the import does. With any fault, nothing is created or updated."""
        match, sound, today = self.match, not self.faults, self.shop.today()
        waiting = [*match.new, *(entry for entry, _ in match.changed), *match.unchanged]
        active = [entry for entry in waiting if entry.state == State.ACTIVE]
        soon = list(_charged_within_a_week(self.shop, active))
        return {
            "created": len(match.new) * sound,
            "updated": len(match.changed) * sound,
            "unchanged": len(match.unchanged),
            "next_7_days": {"renewals": len(soon), "total": sum(soon)},
            "passed": sum(bool(entry.passed(today)) for entry in active),
            "need_card": Counter(entry.no_card for entry in active if entry.no_card),
            "roast_guessed": self.reading.roast_guessed,
            "unknown_products": self.reading.unknown_products,
            "absent": match.absent if sound else [],
        }


def run(
    data: bytes,
    *,
    card_map: bytes = b"",
    options: Options,
    actor: Actor | None,
    most_cards: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Outcome:
    """Import a file or, with no actor, do a dry run. Raises a ProviderDownError."""
    shop = Shop.load()
    found = reading.read(shop, data, options)
    try:
        if card_map:
            cards.apply_copies(found.entries, card_map)
    except TableError as error:
        found.faults.insert(0, Fault(None, "", f"Stripe's file of copied cards: {error}"))
        return Outcome(shop, found, Match())
    if left := cards.check(found.entries, most=most_cards, on_progress=on_progress):
        return Outcome(shop, found, Match(), cards_left=left)
    with transaction.atomic():
        writing.take_turn()
        match = matching.match(found.entries, found.columns.get("old_id", ""))
        outcome = Outcome(shop, found, match)
        if actor and not outcome.faults:
            writing.write(shop, match, actor, on_progress)
    return outcome


def _charged_within_a_week(shop: Shop, entries: list[Entry]) -> Iterator[int]:
    today = shop.today()
    by_postcode = TaxRate.objects.exclude(postcode="").exists()
    totals: dict[object, int] = {}
    for entry in entries:
        day = next(iter(entry.charges(today)), date.max)
        if day <= today + WEEK:
            address = entry.address
            place = (address.country, address.region, address.postcode * by_postcode)
            key = (place, entry.method.pk, entry.deal, day, *entry.lines)
            if key not in totals:
                totals[key] = _total(shop, entry, day)
            yield totals[key]


def _total(shop: Shop, entry: Entry, day: date) -> int:
    today = shop.today()
    items = [Item(**line.choice._asdict(), **line.terms(today)) for line in entry.lines]
    selections = boxes.priced_on(items, day, today)
    return quotes.quote(
        shop,
        selections=selections,
        address=entry.address,
        method=entry.method,
        deal=entry.agreed_deal,
    ).bill.total
