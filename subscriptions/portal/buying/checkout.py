"""The pages under /checkout/: choose, review, and off to Stripe.

The idempotency key is in their address, and each POST that succeeds redirects, so a reload or the
back button lands on the same order.
"""

from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from billing.bills import Bill
from billing.errors import AlreadyPaidError, NotChargedError, PaymentError, StillCheckingError
from billing.ops import clock
from billing.ops.web.middleware import shop_of
from fulfillment.roasting.roast_days import RoastCalendar
from subscriptions import accounts
from subscriptions.catalog import discounts, order_checks, quotes
from subscriptions.catalog.on_sale import Shelf
from subscriptions.models import ShippingMethod
from subscriptions.models.rates import methods_for
from subscriptions.models.subscription import MAX_ITEMS
from subscriptions.portal.buying import browsers, drafts, prefill, purchase, signup_return
from subscriptions.portal.buying.drafts import Draft
from subscriptions.portal.buying.order_form import OrderForm
from subscriptions.portal.buying.purchase import Offer
from subscriptions.portal.responses import SeeOther, private, status_of
from subscriptions.pricing import Deal
from subscriptions.sales.signups import OfferChangedError
from subscriptions.schedule import Schedule

# For this long after a signup, the review warns that another would be a second subscription.
RECENTLY = timedelta(days=30)


@require_safe
@private
@browsers.identified
def begin(request: HttpRequest) -> HttpResponse:
    query = request.META.get("QUERY_STRING", "")
    path = reverse("checkout-choose", args=[purchase.new_key()])
    return redirect(f"{path}?{query}" if query else path)


@private
@browsers.identified
def choose(request: HttpRequest, key: str) -> HttpResponse:
    shelf = Shelf()
    if request.method == "POST":
        return _edit(request, key, shelf)
    if paid := purchase.paid_under(key, browsers.id_of(request)):
        return signup_return.already_paid(request, paid, key=key)
    if not shelf.is_open:
        return redirect("home")
    draft, complete = drafts.load(request, key), True
    if draft is None:
        draft, complete = prefill.read(request.META.get("QUERY_STRING", ""), shelf)
    if (customer := accounts.customer_of(request.user)) and not draft.is_gift:
        prefill.add_address(draft, customer, restarting=request.GET.get("restart", ""))
    form = _form(request, shelf, draft, check=False)
    context = {"form": form, "key": key, "link_incomplete": not complete}
    return render(request, "portal/choose.html", context)


def _form(request: HttpRequest, shelf: Shelf, draft: Draft, *, check: bool) -> OrderForm:
    customer = accounts.customer_of(request.user)
    return OrderForm(shop_of(request), shelf, draft, check=check, customer=customer)


def _edit(request: HttpRequest, key: str, shelf: Shelf) -> HttpResponse:
    draft = Draft.from_post(request.POST)
    # A coffee that is picked is added, whichever button was pressed.
    added = prefill.item({"sku": request.POST.get("add", "")}, shelf)
    draft.items = [x for n, x in enumerate(draft.items) if str(n) != request.POST.get("remove")]
    if added and len(draft.items) < MAX_ITEMS:
        draft.items.append(added)
    if "switch" in request.POST:
        draft.details["gift"] = "" if draft.is_gift else "yes"
    drafts.keep(request, key, draft)
    if added or {"remove", "stay", "switch"} & set(request.POST):
        newest = f"#item-{len(draft.items)}" if added else ""
        return SeeOther(reverse("checkout-choose", args=[key]) + newest)
    form = _form(request, shelf, draft, check=True)
    if form.is_valid():
        return SeeOther(_review_path(key))
    return render(request, "portal/choose.html", {"form": form, "key": key}, status=400)


@private
@browsers.identified
def review(request: HttpRequest, key: str) -> HttpResponse:
    if request.method == "POST":
        return _pay(request, key)
    if paid := purchase.paid_under(key, browsers.id_of(request)):
        return signup_return.already_paid(request, paid, key=key)
    draft = drafts.load(request, key)
    if draft is None:
        return redirect("checkout-choose", key)
    return _show_review(request, key, draft, method=request.GET.get("method", ""))


def _pay(request: HttpRequest, key: str) -> HttpResponse:
    offer = Offer.unseal(request.POST.get("offer", ""))
    if offer is None:
        raise BadRequest("The review form was altered.")
    draft, method = Draft.from_order(offer.order), offer.order.shipping_method
    drafts.keep(request, key, draft)
    browser = browsers.id_of(request)
    problem: PaymentError | None = None
    try:
        if not browser:
            # With no id, each click of a double click would start a signup of its own.
            raise NotChargedError("Checkout needs its cookie, which we have now set again.")
        if request.POST.get("accept_terms"):
            back = _review_path(key, method)
            customer = accounts.customer_of(request.user)
            url = purchase.checkout_url(
                offer, key=key, browser=browser, customer=customer, cancel_path=back
            )
            return SeeOther(url)
    except AlreadyPaidError:
        pass
    except ValidationError:
        problem = OfferChangedError("Part of this order is no longer offered. Please check it.")
    except OfferChangedError as error:
        # The key may belong to a signup whose prices have lapsed.
        problem, key = error, purchase.key_after(key, "changed")
        drafts.keep(request, key, draft)
    except PaymentError as error:
        problem = error
    paid = purchase.paid_signups(browser).first()
    if paid and paid.public_id != offer.last_paid:
        return signup_return.already_paid(request, paid, key=key, offer=offer)
    return _show_review(request, key, draft, method=method, posted=offer, problem=problem)


def _show_review(
    request: HttpRequest,
    key: str,
    draft: Draft,
    *,
    method: str,
    posted: Offer | None = None,
    problem: PaymentError | None = None,
) -> HttpResponse:
    shop = shop_of(request)
    form = _form(request, Shelf(), draft, check=True)
    if not form.is_valid():
        context = {"form": form, "key": key, "problem": problem}
        return render(request, "portal/choose.html", context, status=status_of(problem))
    checked = order_checks.check(shop, form.order())

    def priced(way: ShippingMethod, deal: Deal) -> Bill:
        return quotes.quote(
            shop, selections=checked.selections, address=checked.address, method=way, deal=deal
        ).bill

    bills = {way: priced(way, checked.deal) for way in methods_for(checked.address)}
    chosen = next((m for m in bills if m.public_id == method), checked.method)
    order = replace(
        form.order(),
        shipping_method=chosen.public_id,
        expected_total=bills[chosen].total,
        expected_terms=checked.terms,
    )
    paid = purchase.paid_signups(browsers.id_of(request))
    last_paid = paid.first()
    recent = paid.filter(subscription__created_at__gte=clock.now() - RECENTLY)
    unticked = posted is not None and not request.POST.get("accept_terms")
    page = {
        "key": key,
        "offer": Offer(order, last_paid.public_id if last_paid else ""),
        "checked": checked,
        "method": chosen,
        "bill": bills[chosen],
        "methods": [(m, bill, _review_path(key, m.public_id)) for m, bill in bills.items()],
        "renews_on": Schedule(shop.today(), checked.interval).nth(order.boxes),
        "next_bill": priced(chosen, checked.deal.after(order.boxes)),
        "usual": priced(chosen, checked.deal.lasting),
        "discount": discounts.in_words(checked.deal, shop.currency),
        "roast_on": RoastCalendar.load(shop).first_open(clock.now()).on,
        "recent": None if order.gift else recent.first(),
        "problem": problem,
        "checking": isinstance(problem, StillCheckingError),
        "unticked": unticked,
        # A tick stands only for the very order, price and terms that it was given for.
        "retry": posted
        and posted.order == order
        and not unticked
        and not isinstance(problem, OfferChangedError),
    }
    status = 400 if unticked else status_of(problem)
    return render(request, "portal/review.html", page, status=status)


@require_POST
@private
def another(request: HttpRequest, key: str) -> HttpResponse:
    """Start a second order, for a buyer who has been shown their paid signup and wants one."""
    paid = purchase.paid_signups(browsers.id_of(request)).first()
    fresh = purchase.key_after(key, paid.public_id if paid else "")
    offer = Offer.unseal(request.POST.get("offer", ""))
    if draft := Draft.from_order(offer.order) if offer else drafts.load(request, key):
        drafts.keep(request, fresh, draft)
    return SeeOther(reverse("checkout-choose", args=[fresh]))


def _review_path(key: str, method: str = "") -> str:
    path = reverse("checkout-review", args=[key])
    return f"{path}?{urlencode({'method': method})}" if method else path
