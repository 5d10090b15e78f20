"""Takes in the provider's transactions: repairs what we missed, then keeps and judges each once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from django.db import IntegrityError, transaction

from billing import event_handlers, gateway, ledger
from billing.accounting.reconciliation.categories import ROUTINE
from billing.accounting.reconciliation.verdicts import Booked, judge
from billing.gateway import Batch, Transaction, Unknown
from billing.models import Account, Attempt, BalanceLine, Difference, LedgerLine
from billing.ops.models import Shop
from billing.refunds import disputes, refunds

# Few enough to finish within a lease when the provider is slow.
REPAIRS_A_TURN = 8


def take_batch(
    shop: Shop, read: Callable[..., Batch[Transaction] | Unknown], after: str
) -> str | Unknown | None:
    """Read and take in one batch. Returns where to go on from, or None at the end of the list."""
    batch = read(after=after)
    if isinstance(batch, Unknown):
        return batch
    if reserved := [moved for moved in batch.items if moved.in_reserve]:
        take(shop, _undoing(reserved))
    found = [moved for moved in batch.items if not moved.in_reserve]
    taken = take(shop, found)
    if isinstance(taken, Unknown):
        return taken
    return found[taken - 1].id if taken < len(found) else batch.after or None


def _undoing(reserved: Sequence[Transaction]) -> list[Transaction]:
    """Make an opposite for each of the reserve's transactions that is kept as a line.

    They are no part of the balance, but version 0.1.0 kept them, and no line is ever deleted.
    """
    kept = _kept(reserved)
    return [
        replace(moved, id=name, movement=name, amount=-moved.amount, charged=-moved.charged)
        for moved in reserved
        if moved.id in kept and (name := f"{moved.id}:undone")
    ]


def take(shop: Shop, found: Sequence[Transaction]) -> int | Unknown:
    """Keep and book these transactions. Returns how many of them, from the first, are now kept."""
    known = _kept(found)
    booked = _booked([moved for moved in found if moved.id not in known])
    new: list[tuple[Transaction, bool]] = []
    taken = repairs = 0
    for moved in found:
        if moved.id not in known:
            ours: bool | Unknown = moved.movement in booked
            if not ours and _may_be_ours(shop, moved):
                if (repairs := repairs + 1) > REPAIRS_A_TURN:
                    break
                if isinstance(ours := _repair(shop, moved), Unknown):
                    return ours
            new.append((moved, bool(ours)))
        taken += 1
    if repairs:
        booked = _booked([moved for moved, _ in new])
    verdicts = [judge(shop, moved, booked.get(moved.movement), ours=ours) for moved, ours in new]
    try:
        with transaction.atomic():
            BalanceLine.objects.bulk_create(verdict.line for verdict in verdicts)
            ledger.post(shop, *(posting for verdict in verdicts for posting in verdict.postings))
            raised = [verdict.difference for verdict in verdicts if verdict.difference]
            Difference.objects.bulk_create(raised, ignore_conflicts=True)
    except IntegrityError:
        # Another worker took the same batch while this one stalled, and the lines' ids are unique.
        if not _kept([moved for moved, _ in new]):
            raise
        return take(shop, found)
    return taken


def _kept(found: Sequence[Transaction]) -> set[str]:
    lines = BalanceLine.objects.filter(stripe_id__in=[moved.id for moved in found])
    return set(lines.values_list("stripe_id", flat=True))


def _booked(found: Sequence[Transaction]) -> dict[str, Booked]:
    lines = LedgerLine.objects.filter(
        entry__movement__in=[moved.movement for moved in found], account=Account.STRIPE_BALANCE
    )
    columns = ["entry__kind", "entry__source", "entry__invoice", "amount", "entry__currency"]
    rows = lines.order_by().values_list("entry__movement", *columns)
    return {movement: Booked(*facts) for movement, *facts in rows}


def _may_be_ours(shop: Shop, moved: Transaction) -> bool:
    if moved.category in ROUTINE:  # though a reserve or a contribution may name our charge
        return False
    if moved.source_kind == "charge":
        return shop.made(moved.metadata)
    # A refund or a dispute does not bear its payment's mark.
    return bool(moved.intent_id) and moved.created_at >= shop.opened_at


def _repair(shop: Shop, moved: Transaction) -> bool | Unknown:
    """Do what its event would have done. Returns whether its payment is one that Nextbag made."""
    paid = Attempt.objects.filter(stripe_intent_id=moved.intent_id, state=Attempt.State.PAID)
    if not paid.exists():
        intent = gateway.read_intent_snapshot(moved.intent_id)
        if isinstance(intent, Unknown):
            return intent
        if not shop.made(intent.get("metadata") or {}):
            return False
        failure = event_handlers.intent_changed(intent)
        if failure and failure.reason != "wrong_state":
            return failure
    if moved.refund:
        refunds.record(moved.refund, as_of=moved.created_at)
    elif moved.source_kind == "dispute":
        dispute = disputes.refresh(moved.source)
        if isinstance(dispute, Unknown):
            return dispute
    return True
