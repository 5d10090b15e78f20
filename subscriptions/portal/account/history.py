"""Invoices and parcels."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from billing.models import Customer, Refund
from billing.models.payment import UNRETURNED_SURPLUS
from billing.payments import pay_now
from billing.refunds import debts
from subscriptions.portal.access import for_customer

ROWS_A_PAGE = 12


@require_safe
@for_customer
def invoices(request: HttpRequest, customer: Customer) -> HttpResponse:
    rows = customer.invoices.order_by("-id")
    page = Paginator(rows, ROWS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "portal/account/invoices.html", {"page": page})


@require_safe
@for_customer
def receipt(request: HttpRequest, customer: Customer, invoice_id: str) -> HttpResponse:
    rows = customer.invoices.select_related("card", "cycle__subscription")
    invoice = get_object_or_404(rows, public_id=invoice_id)
    standing = pay_now.standing(invoice)
    # After the attempts: if one settled in between, the invoice now shows its result.
    invoice = rows.get(pk=invoice.pk)
    context = {
        "customer": customer,
        "invoice": invoice,
        "standing": standing,
        "refunds": invoice.refunds.filter(state__in=[*Refund.MADE, Refund.State.FAILED]).order_by(
            "id"
        ),
        "owed": debts.owed(invoice),
        "unapplied": invoice.attempts.filter(UNRETURNED_SURPLUS).exists(),
    }
    return render(request, "portal/account/receipt.html", context)


@require_safe
@for_customer
def parcels(request: HttpRequest, customer: Customer) -> HttpResponse:
    rows = (
        customer.shipments.dated().select_related("roast_day", "invoice").prefetch_related("lines")
    )
    page = Paginator(rows.order_by("-id"), ROWS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "portal/account/parcels.html", {"page": page})
