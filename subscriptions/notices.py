"""Emails to customers. Each is checked against the present state just before it is sent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone
from structlog.contextvars import bind_contextvars

from billing import declines
from billing.models import Attempt, Invoice
from billing.ops import mail, outbox
from billing.ops.models import OutboxMessage, Shop
from subscriptions import links
from subscriptions.models import Subscription

Context = dict[str, Any]


@dataclass(frozen=True)
class Notice:
    """`name` is the outbox topic and the name of the templates in templates/emails/."""

    name: str
    subject: str
    # Given the subscription and the queued facts; returns None if the notice is no longer true.
    context: Callable[..., Context | None]

    def __post_init__(self) -> None:
        outbox.register(self.name, self.send)

    def send(self, message: OutboxMessage) -> bool:
        facts = dict(message.payload)
        related = Subscription.objects.select_related("customer", "card")
        subscription = related.get(pk=facts.pop("subscription_id"))
        bind_contextvars(subscription=subscription.public_id)
        context = self.context(subscription, **facts)
        if context is None:
            return False
        shop = Shop.load()
        context |= {"shop": shop, "subscription": subscription, "site_url": settings.SITE_URL}
        with timezone.override(shop.zone):
            text = render_to_string(f"emails/{self.name}.txt", context)
            html = render_to_string(f"emails/{self.name}.html", context)
        mail.send(
            shop,
            key=message.key,
            to=subscription.customer.email,
            customer=subscription.customer.public_id,
            subject=self.subject.format(shop=shop.name),
            text=text,
            html=html,
        )
        return True


def queue(
    notice: Notice,
    subscription: Subscription,
    *,
    about: str = "",
    urgent: bool = False,
    **facts: object,
) -> None:
    """Queue a notice, once for each subscription and `about`."""
    outbox.add(
        notice.name,
        about=f"{subscription.public_id}:{about}",
        urgent=urgent,
        subscription_id=subscription.pk,
        **facts,
    )


def _welcome(subscription: Subscription) -> Context:
    return {"items": subscription.items.select_related("variant__product", "roast", "grind")}


def _receipt(subscription: Subscription, invoice_id: int) -> Context:
    invoice = Invoice.objects.select_related("card").get(pk=invoice_id)
    return {"invoice": invoice, "shipment": invoice.shipments.select_related("roast_day").first()}


def _payment_failed(subscription: Subscription, attempt_id: int) -> Context | None:
    attempt = Attempt.objects.select_related("invoice__card", "card").get(pk=attempt_id)
    invoice = attempt.invoice
    if not invoice.is_open or invoice.void_reason or invoice.card_id != attempt.card_id:
        return None
    later = invoice.attempts.filter(number__gt=attempt.number).exclude(state="abandoned").last()
    if later and later.state == Attempt.State.UNKNOWN and not later.checkout_id:
        raise outbox.NotYetError("A later attempt may have succeeded.")
    if later:
        return None
    return {
        "invoice": invoice,
        "card": attempt.card,
        "why": declines.for_customer(attempt.decline_code),
        "needs_authentication": attempt.decline_code == "authentication_required",
        "next_try_on": invoice.next_try_on if invoice.card and invoice.card.usable else None,
        "pay_url": links.url("pay-link", invoice.public_id),
    }


def _sold_out(subscription: Subscription, missing: list[list[str]], skipped: bool) -> Context:
    return {"missing": missing, "skipped": skipped}


WELCOME = Notice("welcome", "Welcome to {shop}", _welcome)
RECEIPT = Notice("receipt", "Your receipt from {shop}", _receipt)
PAYMENT_FAILED = Notice("payment_failed", "Your payment to {shop} needs you", _payment_failed)
SOLD_OUT = Notice("sold_out", "A change to your box from {shop}", _sold_out)
