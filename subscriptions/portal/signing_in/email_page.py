"""The page on which a customer changes their email address."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from billing.models import Customer
from billing.ops.web.clients import address_of
from billing.ops.web.limits import LimitReachedError
from subscriptions.customers import codes, email_change
from subscriptions.portal.access import for_customer
from subscriptions.portal.outcomes import after_redirect
from subscriptions.portal.responses import SeeOther
from subscriptions.portal.signing_in.code_forms import CodeForm, NewEmailForm


@for_customer
@after_redirect
def page(request: HttpRequest, customer: Customer) -> HttpResponse:
    confirming = "code" in request.POST
    asking = request.method == "POST" and not confirming
    email_form = NewEmailForm(request.POST if asking else None, label_suffix="")
    code_form = CodeForm(request.POST if confirming else None, label_suffix="")
    status = 400 if request.method == "POST" else 200
    try:
        if email_form.is_valid():
            new_email = email_form.cleaned_data["email"]
            email_change.begin(customer, new_email, address=address_of(request))
            return SeeOther(reverse("account-email"))
        if code_form.is_valid():
            email_change.confirm(customer, code_form.cleaned_data["code"], session=request.session)
            messages.success(request, f"Your email address is now {customer.email}.")
            return SeeOther(reverse("account"))
    except ValidationError as error:
        (code_form if confirming else email_form).add_error(None, error)
    except LimitReachedError as error:
        email_form.add_error("email", f"Too many codes have been asked for. {error}")
        status = 429
    context = {
        "customer": customer,
        "email_form": email_form,
        "code_form": code_form,
        "awaited": email_change.awaited(customer),
        "minutes": codes.MINUTES,
    }
    return render(request, "account/change_email.html", context, status=status)
