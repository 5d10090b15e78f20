"""The gifts that a customer has given. Nothing here shows what a recipient has told us."""

from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from billing.models import Customer
from billing.ops.audit import Actor
from billing.ops.web.limits import HOUR, Limit, LimitReachedError
from subscriptions.catalog.email_field import EmailField
from subscriptions.models import Gift
from subscriptions.portal.access import for_customer
from subscriptions.portal.outcomes import after_redirect
from subscriptions.portal.responses import SeeOther
from subscriptions.sales import gifts
from subscriptions.staff.privacy import erasure

GIFTS_A_PAGE = 12
# Each one sends the buyer's words to an address of their choosing.
CORRECTIONS = Limit("gift-corrections", 5, 24 * HOUR)
TOO_LATE = "This gift has been redeemed or withdrawn, so its email can't be changed."


class EmailForm(forms.Form):
    email = EmailField(label="Their email")

    def __init__(self, gift: Gift, data: dict[str, str] | None = None) -> None:
        super().__init__(
            data, prefix=gift.public_id, initial={"email": gift.email}, label_suffix=""
        )
        self.fields["email"].widget.attrs["autocomplete"] = "off"


@dataclass
class Given:
    """What its buyer is shown of one gift."""

    gift: Gift

    def __post_init__(self) -> None:
        gift = self.gift
        self.recipient = "" if gift.email.endswith(erasure.address_for("")) else gift.email
        self.waits = gifts.can_redeem(gift)
        self.form = EmailForm(gift) if self.waits or gifts.can_readdress(gift) else None


def given_by(customer: Customer) -> QuerySet[Gift]:
    rows = Gift.objects.filter(invoice__customer=customer).order_by("-id")
    return rows.select_related("signup__shipping_method", "invoice", "subscription__customer")


@for_customer
@after_redirect
def page(request: HttpRequest, customer: Customer) -> HttpResponse:
    batch = Paginator(given_by(customer), GIFTS_A_PAGE).get_page(request.GET.get("page"))
    rows = {gift.public_id: Given(gift) for gift in batch}
    refused = request.method == "POST"
    if refused:
        row = rows.get(request.POST.get("gift", ""))
        if row is None or row.form is None:
            messages.warning(request, TOO_LATE)
            return SeeOther(request.get_full_path())
        row.form = EmailForm(row.gift, request.POST.dict())
        if row.form.is_valid():
            _correct(request, customer, row.gift, row.form)
        if not row.form.errors:
            return SeeOther(request.get_full_path())
    context = {"rows": rows.values(), "page": batch, "refused": refused}
    return render(request, "portal/account/gifts.html", context, status=400 if refused else 200)


def _correct(request: HttpRequest, customer: Customer, gift: Gift, form: EmailForm) -> None:
    email, actor = form.cleaned_data["email"], Actor("customer", customer.public_id)
    try:
        CORRECTIONS.spend(gift.public_id)
    except LimitReachedError as reached:
        form.add_error("email", f"This gift has been sent often enough for today. {reached}")
        return
    if gifts.readdress(gift_id=gift.pk, email=email, actor=actor, reason=""):
        when = "within a day" if gift.letters else "on its day"
        messages.success(request, f"Your gift is for {email}. We write to them {when}.")
    else:
        messages.warning(request, TOO_LATE)
