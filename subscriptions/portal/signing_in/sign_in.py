"""Signing in with a code sent by email.

The steps are the same for every address, a customer's or not. The customer is looked up only once
the code is proved.
"""

from datetime import timedelta

from django.contrib import auth, messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from billing.ops import allauth_bridge
from billing.ops.allauth_bridge import CodeSignIn
from billing.ops.web import known_browsers, sign_in_limits
from billing.ops.web.clients import address_of
from billing.ops.web.limits import Limit, LimitReachedError
from subscriptions import accounts
from subscriptions.customers import codes, email_change, sign_in_mail
from subscriptions.portal.buying import drafts
from subscriptions.portal.outcomes import after_redirect
from subscriptions.portal.responses import SeeOther, private
from subscriptions.portal.signing_in.code_forms import CodeForm, EmailForm

# Long enough to span a few boxes, so that a phone is still signed in when it is next needed.
SESSION_LIFETIME = timedelta(days=90)
GUESSES_AT_A_CODE = Limit("code-guesses", codes.GUESSES)


@private
@after_redirect
def ask(request: HttpRequest) -> HttpResponse:
    if request.method != "POST" and accounts.customer_of(request.user):
        return SeeOther(_destination(request))
    form = EmailForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return _page(request, "account/sign_in.html", form)
    email = form.cleaned_data["email"]
    try:
        sign_in_limits.SIGN_IN_CODES.spend(
            email,
            address=address_of(request),
            known=known_browsers.CUSTOMER.has_signed_in(request, email),
        )
    except LimitReachedError as reached:
        form.add_error("email", f"Too many codes have been asked for. {reached}")
        return _page(request, "account/sign_in.html", form, error_status=429)
    code, earlier = allauth_bridge.new_code(), CodeSignIn.pending(request)
    if earlier and earlier.email == email and not earlier.wrong_guesses:
        # The same code again, so that it doesn't matter which email arrives first.
        code = earlier.code
        messages.success(request, "We have sent the code again.")
    CodeSignIn.begin(request, email=email, code=code)
    sign_in_mail.post(email=email, code=code)
    return SeeOther(_path(request, "sign-in-code"))


@private
@after_redirect
def enter_code(request: HttpRequest) -> HttpResponse:
    pending = CodeSignIn.pending(request)
    if pending is None:
        if accounts.customer_of(request.user):
            return SeeOther(_destination(request))
        return _start_again(request)
    email = pending.email
    form = CodeForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        # allauth counts guesses in the session, where simultaneous ones would count as one.
        try:
            GUESSES_AT_A_CODE.spend(pending.code)
        except LimitReachedError:
            pending.end()
            return _start_again(request)
        proved = pending.matches(form.cleaned_data["code"])
        if proved and (customer := accounts.who_signs_in_with(email)):
            pending.end()
            user = accounts.user_for(customer)
            with drafts.surviving(request):
                auth.login(request, user, "subscriptions.accounts.CodeBackend")
            request.session.set_expiry(SESSION_LIFETIME)
            response = SeeOther(_destination(request))
            known_browsers.CUSTOMER.remember(response, email)
            return response
        if not pending.count_wrong_guess():
            return _start_again(request)
        form.add_error("code", email_change.WRONG)
    return _page(request, "account/sign_in_code.html", form, email=email)


@require_POST
@private
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    messages.success(request, "You are signed out.")
    return SeeOther(reverse("sign-in"))


def _start_again(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        messages.warning(request, email_change.SPENT)
    return SeeOther(_path(request, "sign-in"))


def _destination(request: HttpRequest) -> str:
    return allauth_bridge.safe_next_url(request) or reverse("account")


def _path(request: HttpRequest, name: str) -> str:
    return allauth_bridge.keeping_next_url(request, reverse(name))


def _page(
    request: HttpRequest, template: str, form: Form, *, error_status: int = 400, email: str = ""
) -> HttpResponse:
    form.label_suffix, going_to = "", _destination(request)
    context = {
        "form": form,
        "email": email,
        "order_path": going_to if going_to.startswith(reverse("checkout")) else "",
        "minutes": codes.MINUTES,
        "ask_path": _path(request, "sign-in"),
        "code_path": _path(request, "sign-in-code"),
    }
    return render(request, template, context, status=error_status if form.errors else 200)
