"""Skipping, cancelling and ending. Each is safe to repeat, and safe during a renewal."""

from datetime import date
from enum import Enum, auto

from django.db.models import Q, QuerySet

from billing.invoicing import invoices
from billing.models import Invoice
from billing.ops import audit
from billing.ops.audit import SYSTEM, Actor
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.ops.models import AuditEntry, Shop
from billing.safeguards import sweep
from subscriptions import notices
from subscriptions.lifecycle import choice_notes, cycles, monthly_revenue, prepaid
from subscriptions.locks import locked_subscription
from subscriptions.models import Subscription

State = Subscription.State
Ending = Subscription.Ending


class Skip(Enum):
    DONE = auto()
    # A payment was under way. If it succeeds, that box ships and the next one is skipped.
    PENDING = auto()
    ALREADY_PAID = auto()
    NOTHING_TO_SKIP = auto()


def skip(*, subscription_id: int, renews_on: date, actor: Actor, reason: str = "") -> Skip:
    """Skip the box that the caller was looking at: a coming one, or the unpaid one."""
    with choice_notes.changing(subscription_id) as subscription:
        cycle = subscription.cycles.select_related("invoice").filter(starts_on=renews_on).last()
        if subscription.is_running and cycle and cycle.invoice.is_open:
            if not cycle.invoice.void_reason:
                audit.record(actor, "skipped", subscription, reason=reason, renews_on=renews_on)
                invoices.request_void(cycle.invoice, Invoice.VoidReason.SKIPPED)
            return Skip.PENDING if cycle.invoice.is_open else Skip.DONE
        owed = prepaid.owed(subscription).count()
        if (subscription.is_running or owed) and _is_coming(subscription, renews_on):
            cycles.skip_date(subscription, renews_on)
            if renews_on < (shop := Shop.load()).today():
                cycles.keep_gap(shop, subscription)
            if owed:
                prepaid.run_to_the_end(subscription, owed)
            subscription.save(update_fields=["renews_on", "skipped_on", "paid_until"])
            audit.record(actor, "skipped", subscription, reason=reason, renews_on=renews_on)
            return Skip.DONE
        paid = cycle is not None and cycle.invoice.state == Invoice.State.PAID
        return Skip.ALREADY_PAID if paid else Skip.NOTHING_TO_SKIP


def _is_coming(subscription: Subscription, day: date) -> bool:
    first = subscription.renews_on
    return first is not None and day >= first and subscription.schedule.on_or_after(day) == day


def cancel(*, subscription_id: int, actor: Actor, why: str = "", note: str = "") -> None:
    """Stop renewing. What has been paid for runs to its end."""
    with choice_notes.changing(subscription_id) as subscription:
        if subscription.is_running:
            subscription.cancel_reason = why
            _end(subscription, Ending.CANCELED, actor, note)
            number = times_canceled(subscription)
            notices.queue(notices.CANCELED, subscription, about=str(number), number=number)


def times_canceled(subscription: Subscription) -> int:
    """A cancellation can be undone, and made again."""
    return AuditEntry.objects.filter(
        subject=subscription.public_id,
        action="state_changed",
        details__source__in=[State.ACTIVE, State.PAST_DUE],
        details__target__in=[State.CANCELED_PENDING, State.EXPIRED],
    ).count()


def end_now(*, subscription_id: int, actor: Actor, note: str) -> None:
    """End without waiting for the paid period. Paid boxes still ship."""
    with choice_notes.changing(subscription_id) as subscription:
        if subscription.state != State.EXPIRED and subscription.ending != Ending.STAFF:
            _end(subscription, Ending.STAFF, actor, note)


def end_again(subscription: Subscription, ending: Ending, *, why: str) -> None:
    """For an ending that a restore forgot, of which the customer was told. They are locked."""
    if subscription.is_running or (ending == Ending.STAFF and subscription.ending != ending):
        subscription.cancel_reason = why
        _end(subscription, ending, SYSTEM, "")


def _end(subscription: Subscription, ending: Ending, actor: Actor, note: str) -> None:
    subscription.ending, subscription.ending_note = ending, note
    # A customer's own words stay out of the audit trail, from which nothing can be erased.
    reason = f"{ending.label}: {note}" if note and actor.kind == "staff" else str(ending.label)
    if owed := prepaid.owed(subscription).count():
        prepaid.end_pause(Shop.load(), subscription)
        prepaid.run_to_the_end(subscription, owed)
    invoice = subscription.open_invoice
    in_doubt = invoice is not None and invoices.unresolved_attempt(invoice) is not None
    # After a restore, more may be paid for than this database yet knows.
    if not (in_doubt or sweep.in_doubt()) and _has_run_out(Shop.load(), subscription):
        expire(Shop.load(), subscription, actor, reason)
        if ending == Ending.STAFF:
            notices.queue(notices.ENDED, subscription)
    elif subscription.state != State.CANCELED_PENDING:
        subscription.begin_ending(actor, reason)
    else:
        audit.record(actor, "end_requested", subscription, reason=reason)
    subscription.save()
    if invoice and not invoice.void_reason:
        invoices.request_void(invoice, Invoice.VoidReason.CANCELED)


def end_term(shop: Shop, subscription: Subscription) -> None:
    """Its agreed end leaves no further payment. The caller holds the lock, and saves it."""
    if subscription.is_running:
        subscription.ending = Ending.TERM
        subscription.begin_ending(SYSTEM, Ending.TERM.label)
        expire_if_run_out(shop, subscription)


def undo_cancel(*, subscription_id: int, actor: Actor, reason: str = "") -> bool:
    """False if it is too late, or staff ended the subscription."""
    with choice_notes.changing(subscription_id) as subscription:
        if subscription.is_running:
            return True
        if not can_undo(Shop.load(), subscription):
            return False
        invoice = subscription.open_invoice
        subscription.reinstate(actor, reason or "The cancellation was withdrawn.")
        if (subscription.renews_on or date.max) < (shop := Shop.load()).today():
            cycles.keep_gap(shop, subscription)
        if invoice:
            if invoice.void_reason == Invoice.VoidReason.CANCELED:
                invoices.withdraw_void(invoice)
            if invoice.declined_on:
                subscription.fall_past_due(SYSTEM, f"{invoice} is still unpaid.")
        subscription.save()
        return True


def can_undo(shop: Shop, subscription: Subscription) -> bool:
    return (
        subscription.state == State.CANCELED_PENDING
        and subscription.ending == Ending.CANCELED
        and (subscription.open_invoice_id is not None or not _has_run_out(shop, subscription))
    )


def expire(shop: Shop, subscription: Subscription, actor: Actor, reason: str) -> None:
    """The caller holds the customer's lock, and saves the subscription."""
    subscription.expire(actor, reason)
    monthly_revenue.take_note(shop, subscription)


def expire_if_run_out(shop: Shop, subscription: Subscription) -> None:
    """The caller holds the customer's lock, and saves the subscription."""
    if (
        subscription.state == State.CANCELED_PENDING
        and subscription.open_invoice_id is None
        and _has_run_out(shop, subscription)
    ):
        expire(
            shop,
            subscription,
            SYSTEM,
            f"{subscription.get_ending_display()}; nothing is left to run.",
        )
        notices.queue_ended(shop, subscription)


def _has_run_out(shop: Shop, subscription: Subscription) -> bool:
    over = subscription.ending == Ending.STAFF or subscription.paid_until <= shop.today()
    if not subscription.is_live and subscription.arrival.boxes_owed:
        return False
    return over and not prepaid.owed(subscription).exists()


def running_out() -> QuerySet[Subscription]:
    over = Q(paid_until__lte=Shop.load().today()) | Q(ending=Ending.STAFF)
    return Subscription.objects.live().running_out().filter(over, ~prepaid.OWES, open_invoice=None)


def finish(subscription_id: int) -> None:
    with locked_subscription(subscription_id) as subscription:
        expire_if_run_out(Shop.load(), subscription)
        subscription.save()
        leases.give_up(subscription)


FINISH = Chore("finish", running_out, finish)
