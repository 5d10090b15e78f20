"""The link in a reminder. It skips that one box, and afterwards says what became of it."""

from contextlib import suppress
from datetime import date

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from billing.models import Invoice
from billing.ops.audit import Actor
from billing.ops.models import AuditEntry
from subscriptions import changes
from subscriptions.customers.links import Link
from subscriptions.lifecycle.customer_view import Renewal
from subscriptions.models import Subscription
from subscriptions.portal.links.link_access import for_link
from subscriptions.portal.responses import SeeOther, still_checking


@for_link("skip-link")
def page(request: HttpRequest, link: Link) -> HttpResponse:
    skip = changes.Skip(renews_on=date.fromisoformat(link.target))
    if request.method != "POST":
        return _show(request, link, skip)
    # If it is refused, the page says why.
    with suppress(changes.ChangeRefusedError, ValidationError):
        changes.apply(
            subscription_id=link.subscription.pk,
            change=skip,
            actor=Actor("customer", link.subscription.customer.public_id),
            reason="By the link in a reminder.",
        )
    return SeeOther(request.path)


def _show(request: HttpRequest, link: Link, skip: changes.Skip) -> HttpResponse:
    subscription, day = link.subscription, skip.renews_on
    effect = None
    with suppress(changes.ChangeRefusedError, ValidationError):
        effect = changes.preview(subscription_id=subscription.pk, change=skip)
    # Read after the preview, so that a renewal in between is not missed.
    cycles = subscription.cycles.select_related("invoice")
    cycle = cycles.filter(starts_on=day).last()
    invoice = cycle.invoice if cycle else None
    if invoice and invoice.is_open and invoice.void_reason:
        return still_checking(request, request.path)
    context = {"link": link, "day": day, "invoice": invoice}
    still_on = effect and Renewal(day, skipped=True) not in effect.before.renewals
    if effect and still_on and (invoice is None or invoice.is_open):
        return render(request, "portal/links/skip.html", context | {"effect": effect})
    paid = invoice if invoice and invoice.state == Invoice.State.PAID else None
    shipment = paid.shipments.select_related("roast_day").first() if paid else None
    fate = {"paid": paid, "shipment": shipment, "skipped": _was_skipped(subscription, day)}
    return render(request, "portal/links/box.html", context | fate)


def _was_skipped(subscription: Subscription, day: date) -> bool:
    # The subscription itself forgets a skipped date once a later one has renewed.
    entries = AuditEntry.objects.filter(
        subject=subscription.public_id,
        action__in=["skipped", "unskipped"],
        details__renews_on=day.isoformat(),
    )
    return entries.order_by("id").values_list("action", flat=True).last() == "skipped"
