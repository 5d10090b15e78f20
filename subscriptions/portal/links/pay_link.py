"""The link in a failed-payment email."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from billing.errors import AlreadyPaidError, NotChargedError, PaymentError, StillCheckingError
from billing.invoicing import invoices
from billing.models import Attempt, Checkout, Invoice
from billing.payments import checkouts, pay_now
from subscriptions.customers.links import Link
from subscriptions.portal.links.link_access import for_link
from subscriptions.portal.responses import SeeOther, status_of, still_checking


@for_link("pay-link")
def page(request: HttpRequest, link: Link) -> HttpResponse:
    invoice = Invoice.objects.get(public_id=link.target)
    if request.method != "POST":
        return _show(request, invoice, link)
    back = settings.SITE_URL + _return_path(link)
    try:
        return SeeOther(
            pay_now.checkout_url(
                invoice_id=invoice.pk, success_url=back, cancel_url=f"{back}?left=1"
            )
        )
    except StillCheckingError:
        return still_checking(request, _return_path(link))
    except PaymentError as error:
        return _show(request, invoice, link, problem=error)


@require_safe
@for_link("pay-link")
def returned(request: HttpRequest, link: Link) -> HttpResponse:
    invoice = Invoice.objects.get(public_id=link.target)
    if "left" in request.GET:
        pay_now.leave(invoice)
        return SeeOther(request.path)
    checkout = Checkout.objects.filter(attempt__invoice=invoice).order_by("id").last()
    if checkout and not checkouts.seen_unpaid(checkout) and checkout.is_open:
        return still_checking(request, _return_path(link))
    return _show(request, invoice, link, seen_unpaid=True)


def _show(
    request: HttpRequest,
    invoice: Invoice,
    link: Link,
    *,
    seen_unpaid: bool = False,
    problem: PaymentError | None = None,
) -> HttpResponse:
    # The attempt first: if it settles in between, the invoice then shows its result.
    attempt = invoices.unresolved_attempt(invoice)
    invoice.refresh_from_db()
    context = {"invoice": invoice, "link": link}
    try:
        pay_now.check_payable(invoice, attempt)
    except AlreadyPaidError:
        box = invoice.shipments.select_related("roast_day").first()
        return render(request, "portal/invoice_paid.html", context | {"shipment": box})
    except NotChargedError:
        return render(request, "portal/invoice_void.html", context)
    except StillCheckingError:
        return still_checking(request, _return_path(link))
    # An attempt with no intent has moved no money, so it does not hide the button.
    if attempt and attempt.state == Attempt.State.UNKNOWN and attempt.stripe_intent_id:
        return still_checking(request, _return_path(link))
    # Until the provider is asked, an open checkout may have been paid.
    not_charged = seen_unpaid or attempt is None or not attempt.checkout
    facts = context | {"problem": problem, "not_charged": not_charged}
    return render(request, "portal/invoice_due.html", facts, status=status_of(problem))


def _return_path(link: Link) -> str:
    return reverse("pay-return", args=[link.token])
