"""Resolving a difference: by staff, with a note, or by itself once it is no longer true."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from billing import ledger
from billing.accounting.reconciliation.categories import ROUTINE
from billing.ledger import Kind, Posting
from billing.models import Account, Attempt, BalanceLine, Difference, LedgerEntry
from billing.models.payment import UNRETURNED_SURPLUS
from billing.ops import audit, clock
from billing.ops.audit import SYSTEM, Actor
from billing.ops.models import Shop

Resolution = Difference.Resolution

ACCOUNTS = {
    Resolution.OTHER_INCOME: Account.OTHER_INCOME,
    Resolution.UNAPPLIED: Account.UNAPPLIED,
    Resolution.WRITTEN_OFF: Account.WRITTEN_OFF,
    Resolution.BANK: Account.BANK,
}


def side(what: str, name: str, amount: int, currency: str, status: str) -> dict[str, object]:
    return {"what": what, "id": name, "amount": amount, "currency": currency, "status": status}


def unresolved() -> QuerySet[Difference]:
    return Difference.objects.filter(resolved_at=None)


@transaction.atomic
def resolve(*, difference_id: int, how: str, actor: Actor, note: str) -> bool:
    """Resolve a difference for staff. Returns False if it was resolved already.

    One that leaves money unbooked has to name an account in `how`.
    """
    difference = unresolved().select_for_update().filter(pk=difference_id).first()
    if difference is None:
        return False
    if bool(difference.unbooked) != (how in ACCOUNTS):
        raise ValueError(f"{difference} can't be resolved as {how}.")
    if _recorded_since().filter(pk=difference_id).exists():
        _close(difference, Resolution.CLEARED, SYSTEM, "The payment has since been recorded.")
        return False
    if difference.unbooked:
        _book(difference, ACCOUNTS[Resolution(how)])
    _close(difference, how, actor, note)
    return True


def _book(difference: Difference, account: Account) -> None:
    shop = Shop.load()
    postings = (
        Posting(
            Kind.ADJUSTMENT,
            f"{difference.public_id}:{currency}",
            currency,
            ledger.into_balance(amount, account),
            difference.invoice_id,
            at=shop.start_of(difference.on),
        )
        for currency, amount in difference.unbooked.items()
    )
    ledger.post(shop, *postings)


def _book_routine(difference: Difference, line: BalanceLine, account: Account) -> None:
    if line.charged_currency == line.currency:
        _book(difference, account)
        return
    # It was taken for the whole of the converted charge that it names, and booked as an exchange.
    _book(difference, Account.EXCHANGE)
    amounts = {Account.EXCHANGE: line.amount, account: -line.amount}
    moved = Posting(Kind.MOVED, line.stripe_id, line.currency, amounts, at=line.created_at)
    ledger.post(Shop.load(), moved)


@transaction.atomic
def close_those_mended() -> None:
    """Close the differences that have stopped being true, or that now have an account."""
    surplus = Attempt.objects.filter(stripe_charge_id=OuterRef("subject"), surplus=True)
    returned = surplus.exclude(UNRETURNED_SURPLUS)
    for difference in unresolved().filter(Exists(returned), unbooked={}).select_for_update():
        _close(difference, Resolution.CLEARED, SYSTEM, "The payment has all gone back.")
    for difference in _recorded_since().select_for_update(of=["self"]):
        _close(difference, Resolution.CLEARED, SYSTEM, "The payment has since been recorded.")
    # Raised before their category had an account. Their fees were booked then.
    routine = unresolved().filter(kind=Difference.Kind.ONLY_AT_STRIPE, line__category__in=ROUTINE)
    for difference in routine.select_related("line").select_for_update(of=["self"]):
        assert difference.line
        _, account = ROUTINE[difference.line.category]
        _book_routine(difference, difference.line, account)
        _close(difference, Resolution.ROUTINE, SYSTEM, f"It is booked to {account.label}.")


@transaction.atomic
def clear(*, subject: str, kind: Difference.Kind, why: str) -> None:
    """Close a difference that is no longer true, if there is one."""
    for difference in unresolved().filter(subject=subject, kind=kind).select_for_update():
        _close(difference, Resolution.CLEARED, SYSTEM, why)


def _recorded_since() -> QuerySet[Difference]:
    entries = LedgerEntry.objects.filter(movement=OuterRef("subject"))
    lacked = [Difference.Kind.ONLY_AT_STRIPE, Difference.Kind.DUPLICATE]
    return unresolved().filter(Exists(entries), kind__in=lacked).exclude(unbooked={})


def _close(difference: Difference, how: str, actor: Actor, note: str) -> None:
    difference.resolved_at, difference.resolution = clock.now(), how
    difference.save(update_fields=["resolved_at", "resolution"])
    BalanceLine.objects.filter(differences=difference).update(
        standing=BalanceLine.Standing.RESOLVED
    )
    audit.record(actor, "resolved", difference, reason=note, how=how)
