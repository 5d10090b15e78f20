"""Notices about an invoice. Each function returns None if its notice is no longer true."""

from datetime import timedelta

from billing import ledger
from billing.locks import invoice_with_card
from billing.models import Attempt, Card, Invoice, InvoiceLine
from billing.models.payment import UNRETURNED_SURPLUS
from billing.ops.db.compiled import Compiled
from billing.ops.messages import outbox
from billing.ops.models import Shop
from billing.payments import declines, pay_now
from billing.payments.pay_now import Standing
from billing.safeguards.switches import switched_on
from fulfillment.models import Shipment
from subscriptions.customers import links
from subscriptions.models import Subscription
from subscriptions.notice_kinds import Context

_lines = Compiled(lambda pk: InvoiceLine.objects.filter(invoice=pk))
_parcels = Compiled(
    lambda pk: Shipment.objects.filter(invoice=pk).select_related("roast_day").order_by("id")
)


def receipt(shop: Shop, subscription: Subscription, invoice_id: int) -> Context:
    return {
        "invoice": invoice_with_card.get(invoice_id),
        "lines": _lines.all(invoice_id),
        "taxes": ledger.taxes_of.all(invoice_id),
        "shipment": _parcels.first(invoice_id),
    }


def payment_failed(shop: Shop, subscription: Subscription, attempt_id: int) -> Context | None:
    attempt = Attempt.objects.select_related("invoice__card", "card").get(pk=attempt_id)
    invoice = attempt.invoice
    if not invoice.is_open or invoice.void_reason or invoice.card_id != attempt.card_id:
        return None
    later = invoice.attempts.filter(number__gt=attempt.number).exclude(state="abandoned").last()
    if later and later.state == Attempt.State.UNKNOWN and not later.checkout_id:
        raise outbox.NotYetError("A later attempt may have succeeded.")
    if later:
        return None
    if invoice.requested_try and not invoice.set_aside_at:
        raise outbox.NotYetError("The card is about to be tried again.")
    return _unpaid(shop, subscription, invoice) | {
        "card": attempt.card,
        "why": declines.for_customer(attempt.decline_code),
        "needs_authentication": attempt.decline_code == Card.UNCONFIRMED,
    }


def grace_ending(shop: Shop, subscription: Subscription, on: str) -> Context | None:
    # Grace stands still while renewals are stopped, and moves on by the days that were lost.
    invoice = (
        switched_on(shop, Invoice.objects.all())
        .filter(
            pk=subscription.open_invoice_id or 0,
            state=Invoice.State.OPEN,
            void_reason="",
            on_hold=False,
            grace_ends_on=on,
            grace_ends_on__gte=shop.today(),
            counted_at__gte=shop.start_of(shop.today() - timedelta(days=1)),
            set_aside_at=None,
        )
        .exclude(attempts__in=Attempt.objects.filter(UNRETURNED_SURPLUS))
        .first()
    )
    if invoice is None:
        return None
    standing = pay_now.standing(invoice)
    retry_due = invoice.next_try_on is not None and invoice.next_try_on <= shop.last_renewal_day()
    if retry_due or standing in (Standing.QUEUED, Standing.CHECKING):
        raise outbox.NotYetError("Today's try may succeed.")
    return _unpaid(shop, subscription, invoice) | {"standing": standing.label}


def _unpaid(shop: Shop, subscription: Subscription, invoice: Invoice) -> Context:
    day, card = invoice.next_try_on, invoice.card
    return {
        "invoice": invoice,
        "next_try_on": day if day and day >= shop.today() and card and card.usable else None,
        "pay_url": links.url(
            "pay-link", subscription, invoice.public_id, until=invoice.grace_ends_on
        ),
    }
