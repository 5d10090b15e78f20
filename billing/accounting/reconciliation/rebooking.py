"""Keeps the accounts of holds, advances and loans true when one half of a pair went elsewhere."""

from collections import defaultdict

from django.db import transaction
from django.db.models import Exists, OuterRef

from billing import ledger
from billing.accounting.reconciliation.categories import HELD_OR_LENT, ROUTINE
from billing.accounting.reconciliation.differences import ACCOUNTS, Resolution
from billing.ledger import Kind, Posting
from billing.models import Account, BalanceLine, LedgerEntry, Reconciliation
from billing.ops.models import Shop

Standing = BalanceLine.Standing


@transaction.atomic
def move_what_is_still_owed(shop: Shop) -> None:
    """Move holds, advances and loans that were booked elsewhere into their own accounts.

    A hold can be in the opening balance, or have been booked by hand, while its return is booked as
    Held by Stripe. The Stripe balance is not touched, and lines that cancel each other out stay
    where they are.
    """
    Reconciliation.objects.select_for_update().get()  # one worker at a time
    moved = LedgerEntry.objects.filter(kind=Kind.MOVED, source=OuterRef("stripe_id"))
    lines = BalanceLine.objects.filter(
        ~Exists(moved),
        category__in=HELD_OR_LENT,
        standing__in=[Standing.OPENING, Standing.RESOLVED],
    )
    elsewhere: dict[tuple[Account, str], list[Posting]] = defaultdict(list)
    for line in lines.prefetch_related("differences").order_by("id"):
        if went_to := _account_of(line):
            _, account = ROUTINE[line.category]
            amounts = {went_to: line.amount, account: -line.amount}
            at = max(line.created_at, shop.opened_at)
            elsewhere[account, line.currency].append(
                Posting(Kind.MOVED, line.stripe_id, line.currency, amounts, at=at)
            )
    for (account, _currency), postings in elsewhere.items():
        if sum(posting.amounts[account] for posting in postings):
            ledger.post(shop, *postings)


def _account_of(line: BalanceLine) -> Account | None:
    """The account to which a line was booked instead of its own, if any."""
    if line.standing == Standing.OPENING:
        return Account.OPENING
    chosen = (ACCOUNTS.get(Resolution(row.resolution)) for row in line.differences.all())
    return next(chosen, None)
