"""Where the provider sends a buyer back. Arriving grants nothing: we ask the provider.

These pages show the signup, never its customer: the buyer has not proved that the email is theirs.
"""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from billing.bills import Bill
from billing.errors import AlreadyPaidError, NotChargedError, StillCheckingError
from billing.models import Invoice
from billing.ops.models import Shop
from billing.ops.web.middleware import shop_of
from fulfillment.models import Shipment
from subscriptions.catalog import quotes
from subscriptions.models import Signup, Subscription
from subscriptions.portal.buying import browsers, purchase
from subscriptions.portal.buying.purchase import Offer
from subscriptions.portal.responses import SeeOther, private, status_of, still_checking
from subscriptions.sales import signup_status, signups
from subscriptions.sales.signup_status import Status


@private
def page(request: HttpRequest, signup_id: str) -> HttpResponse:
    signup = signup_status.find(signup_id)
    if signup is None:
        raise Http404
    if request.method == "POST" and _may_pay(request, signup):
        return _pay(request, signup)
    match signup_status.ask(signup):
        case Status.PAID:
            return render(request, "portal/subscribed.html", _paid_facts(request, signup))
        case Status.CHECKING:
            return still_checking(request, _path(signup))
    return _unpaid(request, signup)


def already_paid(
    request: HttpRequest, signup: Signup, *, key: str, offer: Offer | None = None
) -> HttpResponse:
    """Show their paid signup to a buyer who is about to pay again, perhaps without meaning to."""
    context = _paid_facts(request, signup) | {"key": key, "offer": offer}
    return render(request, "portal/already_paid.html", context)


def _pay(request: HttpRequest, signup: Signup) -> HttpResponse:
    try:
        return SeeOther(signups.checkout_url(signup))
    except signups.OtherSignupPaidError as error:
        return already_paid(request, error.signup, key=purchase.new_key())
    except AlreadyPaidError:
        return SeeOther(_path(signup))
    except StillCheckingError:
        return still_checking(request, _path(signup))
    except NotChargedError as error:
        return _unpaid(request, signup, error)


def _may_pay(request: HttpRequest, signup: Signup) -> bool:
    """Whether the signup is this browser's, or was made through the API and is no browser's."""
    return signup.scope == browsers.id_of(request) or not signup.scope.startswith(browsers.PREFIX)


def _unpaid(
    request: HttpRequest, signup: Signup, problem: NotChargedError | None = None
) -> HttpResponse:
    context = {
        "signup": signup,
        "bill": Bill.from_json(signup.bill),
        "problem": problem,
        "may_pay": _may_pay(request, signup) and not isinstance(problem, signups.OfferChangedError),
    }
    return render(request, "portal/unpaid.html", context, status=status_of(problem))


def _paid_facts(request: HttpRequest, signup: Signup) -> dict[str, Any]:
    subscription = Subscription.objects.filter(signup=signup).first()
    first_box = Shipment.objects.filter(reference=signup.reserved_id).order_by("id").first()
    # This address needs no sign-in, so it does not follow the subscription's later life.
    new = subscription and subscription.period == 0 and subscription.is_running
    return {
        "signup": signup,
        "gift": getattr(signup, "gift", None),
        "bill": Bill.from_json(signup.bill),
        "paid_at": Invoice.objects.get(reference=signup.reference).paid_at,
        "renews_on": subscription.paid_until if subscription and new else None,
        "next_bill": _second_bill(shop_of(request), signup) if new else None,
        "roast_on": first_box.day.on if subscription and first_box else None,
        "own": signup.scope == browsers.id_of(request),
    }


def _second_bill(shop: Shop, signup: Signup) -> Bill:
    return quotes.quote(
        shop,
        selections=list(signup.items.select_related("variant__product", "roast", "grind")),
        address=signup.address,
        method=signup.shipping_method,
        deal=signup.deal.after(signup.term_boxes),
    ).bill


def _path(signup: Signup) -> str:
    return reverse("signup-return", args=[signup.public_id])
