"""The link in an expiring-card email."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from billing.errors import PaymentError, StillCheckingError
from billing.payments import pay_now
from billing.payments.pay_now import Standing
from subscriptions.changes import card_pages
from subscriptions.changes.card_pages import Result
from subscriptions.customers.links import Link
from subscriptions.emails.renewing import card_edition
from subscriptions.portal.links.link_access import for_link
from subscriptions.portal.responses import SeeOther, status_of, still_checking


@for_link("card-link")
def page(request: HttpRequest, link: Link) -> HttpResponse:
    if request.method != "POST":
        return _show(request, link)
    try:
        back = settings.SITE_URL + _return_path(link)
        return SeeOther(
            card_pages.checkout_url(
                subscription_id=link.subscription.pk,
                return_url=back,
                cancel_url=f"{back}?left=1",
                shown=request.POST.get("invoice", ""),
            )
        )
    except StillCheckingError:
        return still_checking(request, _return_path(link))
    except PaymentError as error:
        return _show(request, link, problem=error)


@require_safe
@for_link("card-link")
def returned(request: HttpRequest, link: Link) -> HttpResponse:
    if "left" in request.GET:
        card_pages.leave(link.subscription.pk)
        return SeeOther(request.path)
    result = card_pages.ask(link.subscription.pk)
    if result == Result.CHECKING:
        return still_checking(request, _return_path(link))
    return render(request, "portal/links/card_result.html", {"link": link, "result": result})


def _show(request: HttpRequest, link: Link, problem: PaymentError | None = None) -> HttpResponse:
    link.subscription.refresh_from_db()
    invoice = link.subscription.open_invoice
    standing = pay_now.standing(invoice) if invoice else None
    if standing == Standing.CHECKING:
        return still_checking(request, reverse("card-link", args=[link.token]))
    context = {
        "link": link,
        "invoice": invoice,
        "standing": standing,
        "updated": card_edition(link.subscription.card) != link.target,
        "problem": problem,
    }
    return render(request, "portal/links/card.html", context, status=status_of(problem))


def _return_path(link: Link) -> str:
    return reverse("card-link-return", args=[link.token])
