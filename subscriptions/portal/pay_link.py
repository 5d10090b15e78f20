"""The link in a failed-payment email. Mail scanners fetch it, so only a POST does anything."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from billing import checkouts, invoices, pay_now
from billing.errors import AlreadyPaidError, NotChargedError, PaymentError, StillCheckingError
from billing.models import Attempt, Checkout, Invoice
from billing.ops import clock
from subscriptions import links
from subscriptions.portal.responses import SeeOther, private, status_of, still_checking

# A link can expire while its holder is on the provider's page. They still learn the result.
RETURN_WITHIN = timedelta(days=1)


@require_http_methods(["GET", "HEAD", "POST"])
@private
def page(request: HttpRequest, token: str) -> HttpResponse:
    link, invoice = _read(token)
    if link is None or invoice is None or link.expired:
        return _dead_link(request, link)
    if request.method != "POST":
        return _show(request, invoice, token)
    back = settings.SITE_URL + _return_path(token)
    try:
        return SeeOther(pay_now.open_page(invoice_id=invoice.pk, success_url=back, cancel_url=back))
    except StillCheckingError:
        return still_checking(request, _return_path(token))
    except PaymentError as error:
        return _show(request, invoice, token, problem=error)


@require_safe
@private
def returned(request: HttpRequest, token: str) -> HttpResponse:
    link, invoice = _read(token)
    if link is None or invoice is None:
        return _dead_link(request, link)
    checkout = Checkout.objects.filter(attempt__invoice=invoice).order_by("id").last()
    if link.expired and not (checkout and checkout.created_at > clock.now() - RETURN_WITHIN):
        return _dead_link(request, link)
    if checkout and not checkouts.seen_unpaid(checkout) and checkout.is_open:
        return still_checking(request, _return_path(token))
    return _show(request, invoice, token, seen_unpaid=True)


def _show(
    request: HttpRequest,
    invoice: Invoice,
    token: str,
    *,
    seen_unpaid: bool = False,
    problem: PaymentError | None = None,
) -> HttpResponse:
    # The attempt first: if it settles in between, the invoice then shows its result.
    attempt = invoices.unresolved_attempt(invoice)
    invoice.refresh_from_db()
    context = {"invoice": invoice, "token": token}
    try:
        pay_now.check_payable(invoice, attempt)
    except AlreadyPaidError:
        box = invoice.shipments.select_related("roast_day").first()
        return render(request, "portal/invoice_paid.html", context | {"shipment": box})
    except NotChargedError:
        return render(request, "portal/invoice_void.html", context)
    except StillCheckingError:
        return still_checking(request, _return_path(token))
    # An attempt with no intent has moved no money, so it does not hide the button.
    if attempt and attempt.state == Attempt.State.UNKNOWN and attempt.stripe_intent_id:
        return still_checking(request, _return_path(token))
    # Until the provider is asked, a page that is open there may have been paid.
    not_charged = seen_unpaid or attempt is None or not attempt.checkout
    facts = context | {"problem": problem, "not_charged": not_charged}
    return render(request, "portal/invoice_due.html", facts, status=status_of(problem))


def _read(token: str) -> tuple[links.Link | None, Invoice | None]:
    link = links.read("pay-link", token)
    return link, Invoice.objects.filter(public_id=link.subject).first() if link else None


def _dead_link(request: HttpRequest, link: links.Link | None) -> HttpResponse:
    expired = bool(link and link.expired)
    status = 410 if expired else 404
    return render(request, "portal/dead_link.html", {"expired": expired}, status=status)


def _return_path(token: str) -> str:
    return reverse("pay-return", args=[token])
