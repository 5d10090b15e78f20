"""Who may see a page that an email links to, and what a link that no longer works offers.

Mail scanners fetch these pages, so only a POST does anything.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from billing.models import Checkout
from billing.ops import clock
from billing.ops.web.middleware import shop_of
from subscriptions import notices
from subscriptions.customers import links
from subscriptions.customers.links import Link
from subscriptions.portal.outcomes import after_redirect
from subscriptions.portal.responses import View, secret

# A link can expire while its holder is at a checkout. They still learn the result.
RETURN_WITHIN = timedelta(days=1)


def for_link(route: str) -> Callable[[View], View]:
    """Hand the view the link that its token stands for, if that still works."""

    def decorator(view: View) -> View:
        @secret
        @wraps(view)
        def guarded(request: HttpRequest, token: str) -> HttpResponse:
            link = links.read(route, token)
            if link is None:
                return render(request, "portal/links/broken.html", status=404)
            if link.expired and not _in_grace(request, link) and not _returning(request, link):
                return _offer_another(request, link)
            return after_redirect(view)(request, link)

        return guarded

    return decorator


def _in_grace(request: HttpRequest, link: Link) -> bool:
    """Whether the link's invoice is still in grace, which an outage can move past its life."""
    invoice = link.subscription.open_invoice
    last_day = invoice.grace_ends_on if invoice and invoice.public_id == link.target else None
    return last_day is not None and last_day >= shop_of(request).today()


def _returning(request: HttpRequest, link: Link) -> bool:
    recent = Checkout.objects.filter(
        customer=link.subscription.customer, created_at__gt=clock.now() - RETURN_WITHIN
    )
    here = settings.SITE_URL + request.path
    return any(checkout.params["success_url"] == here for checkout in recent)


@after_redirect
def _offer_another(request: HttpRequest, link: Link) -> HttpResponse:
    # A Pay or Skip button in an old tab asks for no email.
    asked = "fresh" in request.POST
    if asked:
        # The outbox's key is the limit: one a day. The page is the same either way.
        notices.queue(
            notices.FRESH_LINK,
            link.subscription,
            about=f"{link.route}:{link.target}:{shop_of(request).today()}",
            urgent=True,
            route=link.route,
            target=link.target,
        )
    context = {"link": link, "asked": asked}
    return render(request, "portal/links/expired.html", context, status=200 if asked else 410)
