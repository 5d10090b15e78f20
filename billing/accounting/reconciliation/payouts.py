"""Payouts: their state at the provider, what each holds, and the bookkeeper's tick."""

from dataclasses import asdict, fields
from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet, Sum

from billing import gateway
from billing.accounting.reconciliation import differences, intake
from billing.accounting.reconciliation.differences import side
from billing.gateway import Batch, PayoutRecord, Transaction, Unknown
from billing.models import BalanceLine, Difference, Payout, Reconciliation
from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.models import Shop

# A paid payout can still fail, and its bank reference can come ten days after it.
CHANGES_FOR = timedelta(days=30)


def read_batch(shop: Shop, place: Reconciliation) -> str | Unknown | None:
    since = max(shop.opened_at, (place.caught_up_at or shop.opened_at) - CHANGES_FOR)
    batch = gateway.list_payouts(since=since, after=place.after)
    if isinstance(batch, Unknown):
        return batch
    Payout.objects.bulk_create(
        [Payout(**asdict(record)) for record in reversed(batch.items)],
        update_conflicts=True,
        unique_fields=["stripe_id"],
        update_fields=[field.name for field in fields(PayoutRecord) if field.name != "stripe_id"],
    )
    return batch.after or None


def itemize(shop: Shop, place: Reconciliation) -> str | Unknown | None:
    """Read one batch of a payout's transactions, and link their lines to it.

    The place is that payout's id, a space and a transaction's id.
    """
    unread = Payout.objects.filter(listable=True, itemized=False).order_by("id")
    stripe_id, _, after = place.after.partition(" ")
    payout = unread.filter(stripe_id=stripe_id).first()
    if payout is None:
        payout, after = unread.first(), ""
    if payout is None:
        return None
    listed: list[str] = []

    def read(after: str) -> Batch[Transaction] | Unknown:
        batch = gateway.list_transactions(payout=payout.stripe_id, after=after)
        if not isinstance(batch, Unknown):
            own = ("payout", payout.stripe_id)  # the list also has the payout's own transaction
            listed.extend(row.id for row in batch.items if (row.category, row.source) != own)
        return batch

    following = intake.take_batch(shop, read, after)
    if isinstance(following, Unknown):
        return following
    BalanceLine.objects.filter(stripe_id__in=listed).update(payout=payout)
    if following:
        return f"{payout.stripe_id} {following}"
    _check_total(shop, payout)
    return ""


@transaction.atomic
def _check_total(shop: Shop, payout: Payout) -> None:
    Payout.objects.filter(pk=payout.pk).update(itemized=True)
    held = payout.lines.aggregate(net=Sum(F("amount") - F("fee"), default=0))["net"]
    if held != payout.amount:
        difference = Difference(
            kind=Difference.Kind.AMOUNT,
            subject=payout.stripe_id,
            here=side("Its transactions", payout.public_id, held, payout.currency, "listed"),
            at_stripe=side(
                "Payout", payout.stripe_id, payout.amount, payout.currency, payout.status
            ),
            on=shop.date_of(payout.created_at),
        )
        Difference.objects.bulk_create([difference], ignore_conflicts=True)
    else:
        why = "The payout is the sum of what it holds."
        differences.clear(subject=payout.stripe_id, kind=Difference.Kind.AMOUNT, why=why)


def unticked() -> QuerySet[Payout]:
    return Payout.objects.filter(status__in=Payout.SETTLED).exclude(ticked_as=F("status"))


def failed() -> QuerySet[Payout]:
    """The failed payouts that nobody has ticked yet."""
    return unticked().filter(status=Payout.Status.FAILED)


@transaction.atomic
def tick(*, payout_id: int, status: str, actor: Actor) -> bool:
    """Note that the bank statement agrees with a payout as the caller saw it: paid, or failed."""
    as_seen = Payout.objects.filter(pk=payout_id, status=status).exclude(ticked_as=status)
    if not as_seen.update(ticked_as=status, ticked_at=clock.now()):
        return False
    audit.record(actor, "ticked", Payout.objects.get(pk=payout_id), status=status)
    return True
