"""What befalls the sample shop, so that finance has something to look at."""

from collections.abc import Callable
from functools import partial

from django.db.models import QuerySet

from billing.invoicing import credits
from billing.models import Attempt, Dispute, Invoice, Refund
from billing.ops.audit import Actor
from billing.sandbox.control import Sandbox
from billing.sandbox.resources.cards import VISA
from config.demo.folder import OWNER_EMAIL
from fulfillment.parcels import refunding
from subscriptions import changes
from subscriptions.lifecycle import dispute_holds
from subscriptions.models import Subscription

OWNER = Actor("staff", OWNER_EMAIL)


def _quiet() -> QuerySet[Subscription]:
    """The subscriptions with a good card, to which nothing has happened yet."""
    rows = Subscription.objects.renewing().filter(paused_from=None)
    rows = rows.exclude(cycles__invoice__refunds__isnull=False)
    rows = rows.exclude(cycles__invoice__disputes__isnull=False)
    return rows.filter(interval_unit="month").order_by("id")


def _shipped_payment() -> Attempt | None:
    payments = Attempt.objects.filter(state="paid", invoice__cycle__subscription__in=_quiet())
    return payments.filter(invoice__shipments__state="shipped").order_by("id").last()


def _refund(sandbox: Sandbox) -> None:
    if payment := _shipped_payment():
        refunding.refund(
            invoice_id=payment.invoice_id,
            amount=900,
            why=Refund.Reason.DELIVERY,
            cancel_parcels=False,
            refunds_seen=0,
            actor=OWNER,
            reason="Sample: one bag split in the post",
        )


def _give_credit(sandbox: Sandbox) -> None:
    if subscription := _quiet().last():
        credits.give(
            customer_id=subscription.customer_id,
            amount=500,
            credits_seen=0,
            actor=OWNER,
            reason="Sample: a late parcel",
        )


def _open_dispute(sandbox: Sandbox) -> None:
    if payment := _shipped_payment():
        sandbox.open_dispute(payment.stripe_charge_id)


def _win_dispute(sandbox: Sandbox) -> None:
    for dispute in Dispute.objects.filter(decided_at=None):
        sandbox.close_dispute(dispute.stripe_id, "won")
        dispute_holds.decide(
            dispute_id=dispute.pk,
            end=False,
            cancel_parcels=False,
            actor=OWNER,
            reason="Sample: won",
        )


def _change(change: changes.Change, sandbox: Sandbox) -> None:
    if subscription := _quiet().first():
        customer = Actor("customer", subscription.customer.public_id)
        changes.apply(subscription_id=subscription.pk, change=change, actor=customer)


_cancel = partial(_change, changes.Cancel(why=Subscription.CancelReason.TOO_MUCH))

# By how many days ago.
MISHAPS: dict[int, Callable[[Sandbox], object]] = {
    58: _cancel,
    52: _refund,
    47: _open_dispute,
    41: partial(_change, changes.ChangeCadence(cadence="2 weeks")),
    38: _win_dispute,
    33: _give_credit,
    26: lambda sandbox: sandbox.plant_charge(12_000),  # a sale at the market
    19: partial(_change, changes.Pause()),
    12: _refund,
    2: _cancel,
}


def top_up_accounts(sandbox: Sandbox) -> None:
    """Give whoever had no funds a card that pays, in time for the second retry."""
    short = Invoice.objects.filter(
        state="open", retries_used=1, attempts__decline_code="insufficient_funds"
    )
    for card in set(short.values_list("card__stripe_id", flat=True)):
        sandbox.set_card_behaviour(card, VISA)


def leave_decisions(sandbox: Sandbox) -> None:
    """Leave staff a dispute, and a refund from Stripe's dashboard of a parcel not yet shipped."""
    unshipped = Attempt.objects.filter(
        state="paid", invoice__shipments__state__in=["held", "released"]
    )
    if refunded := unshipped.order_by("id").last():
        sandbox.refund(refunded.stripe_charge_id, 500)
    _open_dispute(sandbox)
