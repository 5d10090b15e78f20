"""Which card pays, and taking a new one at a checkout."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from billing.errors import AlreadyPaidError, PaymentError, StillCheckingError
from billing.models import Customer
from billing.ops.web.middleware import shop_of
from subscriptions import changes
from subscriptions.changes import card_pages
from subscriptions.changes.card_pages import Result
from subscriptions.lifecycle import customer_view
from subscriptions.models import Subscription
from subscriptions.portal.access import for_customer
from subscriptions.portal.account.overview import owned
from subscriptions.portal.outcomes import after_redirect
from subscriptions.portal.responses import SeeOther, status_of, still_checking

CARDS_SHOWN = 10


@for_customer
@after_redirect
def page(request: HttpRequest, customer: Customer, subscription_id: str) -> HttpResponse:
    subscription = owned(customer, subscription_id)
    if request.method != "POST":
        return _show(request, subscription)
    back = reverse("account-card-return", args=[subscription_id])
    if shown := request.POST.get("invoice", "").replace("\0", ""):
        get_object_or_404(customer.invoices, public_id=shown)
    try:
        return SeeOther(
            card_pages.checkout_url(
                subscription_id=subscription.pk,
                return_url=settings.SITE_URL + back,
                cancel_url=f"{settings.SITE_URL}{back}?left=1",
                shown=shown,
            )
        )
    except (AlreadyPaidError, StillCheckingError) as news:
        # Not the return page, which speaks only of what was done at the checkout.
        paid = isinstance(news, AlreadyPaidError)
        messages.add_message(request, messages.SUCCESS if paid else messages.WARNING, str(news))
        return SeeOther(reverse("account-subscription", args=[subscription_id]))
    except PaymentError as error:
        return _show(request, subscription, problem=error)


@require_safe
@for_customer
def returned(request: HttpRequest, customer: Customer, subscription_id: str) -> HttpResponse:
    subscription = owned(customer, subscription_id)
    if "left" in request.GET:
        card_pages.leave(subscription.pk)
        return SeeOther(request.path)
    result = card_pages.ask(subscription.pk)
    if result == Result.CHECKING:
        return still_checking(request, request.path)
    context = {"result": result, "outlook": customer_view.of(shop_of(request), subscription.pk)}
    return render(request, "portal/account/card_result.html", context)


def _show(
    request: HttpRequest,
    subscription: Subscription,
    problem: PaymentError | None = None,
) -> HttpResponse:
    view = customer_view.of(shop_of(request), subscription.pk)
    cards = changes.cards_for(subscription)[:CARDS_SHOWN]
    others = [card for card in cards if card != view.subscription.card]
    context = {"outlook": view, "others": others, "problem": problem}
    return render(request, "portal/account/card.html", context, status=status_of(problem))
