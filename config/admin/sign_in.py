"""Staff sign in with a password and then a code, on allauth's authenticators."""

import time
from typing import Any

import structlog
from django.conf import settings
from django.contrib import admin, auth
from django.contrib.auth.views import LoginView
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from unfold.forms import AuthenticationForm

from billing.ops import audit, second_factor
from billing.ops.allauth_bridge import SecondFactorStep
from billing.ops.audit import Actor
from billing.ops.models import Shop, User
from billing.ops.web import known_browsers, sign_in_limits
from billing.ops.web.clients import address_of
from billing.ops.web.limits import LimitReachedError

PENDING = "staff_sign_in"
SECONDS_FOR_THE_CODE = 600
BACKEND = "django.contrib.auth.backends.ModelBackend"

log = structlog.get_logger(__name__)


class PasswordForm(AuthenticationForm):
    request: HttpRequest

    def clean(self) -> dict[str, Any]:
        email = self.cleaned_data.get("username", "").lower()
        if not (email and self.cleaned_data.get("password")):
            return self.cleaned_data
        try:
            give_back = sign_in_limits.STAFF_PASSWORDS.spend(
                email,
                address=address_of(self.request),
                known=known_browsers.STAFF.has_signed_in(self.request, email),
            )
        except LimitReachedError as reached:
            raise ValidationError(f"Too many wrong passwords. {reached}", "limit") from None
        super().clean()
        give_back()
        return self.cleaned_data


class PasswordView(LoginView):
    form_class = PasswordForm
    template_name = "admin/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        page = {"title": "Sign in", "app_path": self.request.get_full_path()}
        return super().get_context_data(**context) | admin.site.each_context(self.request) | page

    def form_invalid(self, form: Any) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, "limit"):
            response.status_code = 429
        return response

    def form_valid(self, form: Any) -> HttpResponse:
        if not settings.SECOND_FACTOR_REQUIRED:
            return super().form_valid(form)
        user: User = form.get_user()
        self.request.session.cycle_key()
        self.request.session[PENDING] = {
            "user": user.pk,
            "password": user.get_session_auth_hash(),
            "until": time.time() + SECONDS_FOR_THE_CODE,
            "next": self.get_success_url(),
        }
        return redirect("admin-code")


def _half_signed_in(request: HttpRequest) -> User | None:
    pending = request.session.get(PENDING)
    if not pending or pending["until"] < time.time():
        return None
    user = User.objects.filter(pk=pending["user"], is_active=True, is_staff=True).first()
    if user is None:
        return None
    unchanged = [user.get_session_auth_hash(), *user.get_session_auth_fallback_hash()]
    return user if pending["password"] in unchanged else None


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def code(request: HttpRequest) -> HttpResponse:
    if (user := _half_signed_in(request)) is None:
        return redirect("admin:login")
    if second_factor.is_unreadable(user):
        log.error("second_factor_unreadable", user=user.pk)
        facts = {"title": "Your code can't be checked", "email": user.email}
        return render(request, "admin/code_unreadable.html", facts, status=409)
    step = SecondFactorStep(user, request.POST if request.method == "POST" else None)
    if not step.form.is_bound:
        return _code_page(request, step)
    # Whoever guesses here has the password. Changing it shuts them out, and starts a new count.
    try:
        give_back = sign_in_limits.STAFF_CODES.spend(
            f"{user.pk} {user.password}",
            address=address_of(request),
            known=known_browsers.STAFF.has_signed_in(request, user.email),
        )
    except LimitReachedError as reached:
        facts = {"title": "Too many wrong codes", "wait": str(reached)}
        return render(request, "admin/code_refused.html", facts, status=429)
    if not step.form.is_valid():
        return _code_page(request, step)
    give_back()
    return _sign_in(request, user, step)


def _code_page(request: HttpRequest, step: SecondFactorStep) -> HttpResponse:
    context = {"title": "Your code", "form": step.form, "picture": step.is_first and step.qr_code()}
    return render(request, "admin/code.html", context, status=400 if step.form.errors else 200)


def _sign_in(request: HttpRequest, user: User, step: SecondFactorStep) -> HttpResponse:
    destination = request.session.pop(PENDING)["next"]
    recovery_codes = []
    if step.is_first:
        with transaction.atomic():
            audit.record(Actor("staff", user.email), "second_factor_added", Shop.load())
            recovery_codes = step.set_up(request)
    auth.login(request, user, BACKEND)
    response: HttpResponse = redirect(destination)
    if recovery_codes:
        context = {"title": "Recovery codes", "codes": recovery_codes, "next": destination}
        response = render(request, "admin/recovery_codes.html", context)
    known_browsers.STAFF.remember(response, user.email)
    return response
