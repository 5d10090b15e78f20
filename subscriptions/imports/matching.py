"""Which of a file's entries were imported before. Taking one for new would charge it twice."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from django.db.models import Q
from django.db.models.fields.json import KT

from billing.models import ForgottenNote
from subscriptions.imports.entries import Entry, Fault, State
from subscriptions.models import Arrival, Signup, Subscription


class Earlier(NamedTuple):
    pk: int
    subscription_id: int
    public_id: str
    email: str
    old_id: str
    skus: str
    mailbox: str
    digest: str
    # It is live, or staff have ended it, so no file changes it any more.
    ours: bool
    ended: bool
    # Of a gift that came unredeemed. A later file has it under this address, once it is redeemed.
    recipient: str | None


@dataclass
class Match:
    new: list[Entry] = field(default_factory=list)
    changed: list[tuple[Entry, Earlier]] = field(default_factory=list)
    unchanged: list[Entry] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # Those that wait to go live and are not in this file. They may have been canceled since.
    absent: list[str] = field(default_factory=list)


def _earlier() -> list[Earlier]:
    of = "subscription__"
    rows = Arrival.objects.annotate(
        # A note that a restore forgot shows that it had gone live, and has been changed since.
        ours=Q(live_at__isnull=False)
        | Q(subscription__ending=Subscription.Ending.STAFF)
        | Q(subscription__public_id__in=ForgottenNote.objects.values("subject"))
        | Q(subscription__customer__erased_at__isnull=False),
        ended=Q(subscription__state=State.EXPIRED),
        recipient=KT("gift__email"),
    )
    names = ["pk", "subscription", f"{of}public_id", f"{of}customer__email", *Earlier._fields[4:]]
    return [Earlier(*row) for row in rows.order_by("pk").values_list(*names).iterator(5000)]


def match(entries: list[Entry], id_column: str) -> Match:
    earlier, found = _earlier(), Match()
    by_id = {name: row for row in earlier for name in (row.old_id, row.public_id) if name}
    born_here = _born_here(entries)
    pairs = {entry.row: by_id[entry.old_id] for entry in entries if entry.old_id in by_id}
    taken = set(pairs.values())
    free: dict[str, list[Earlier]] = defaultdict(list)
    for row in earlier:
        if row not in taken:
            free[row.email].append(row)
    # Where one side has no id, a customer's rows are matched by their coffee, and then in order.
    for same_coffee in (True, False):
        for entry in entries:
            if entry.row in pairs or entry.old_id in born_here:
                continue
            for row in free.get(entry.email, ()):
                if not (entry.old_id and row.old_id) and (
                    row.skus == entry.skus or not same_coffee
                ):
                    pairs[entry.row] = row
                    free[entry.email].remove(row)
                    break
    for entry in entries:
        before = pairs.get(entry.row)
        if before is None:
            (found.unchanged if entry.old_id in born_here else found.new).append(entry)
        elif before.recipient is not None and before.ours:
            found.unchanged.append(entry)
        elif before.recipient == entry.email != before.email:
            found.changed.append((entry, before))
        elif before.email != entry.email and before.mailbox != entry.mailbox:
            words = (
                f"This id was imported for {before.email}. If that is the same person, change "
                "their email here first. If not, give this row another id."
            )
            found.faults.append(Fault(entry.row, id_column, words))
        elif before.ours or before.digest == entry.digest():
            found.unchanged.append(entry)
        else:
            # Staff may have corrected the address here.
            found.changed.append((replace(entry, email=before.email), before))
    left = (row for rows in free.values() for row in rows if not (row.ours or row.ended))
    found.absent = [row.old_id or row.email for row in left]
    return found


def _born_here(entries: list[Entry]) -> set[str]:
    """Find the entries that name this shop's own subscriptions, as its own export does."""
    ids = [entry.old_id for entry in entries if entry.old_id.startswith("subscription-")]
    found: set[str] = set()
    for start in range(0, len(ids), 5000):
        some = ids[start : start + 5000]
        found.update(
            Subscription.objects.filter(public_id__in=some).values_list("public_id", flat=True),
            Signup.objects.filter(reserved_id__in=some).values_list("reserved_id", flat=True),
        )
    return found
