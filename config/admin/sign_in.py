"""Staff sign in with a password and then a code, on allauth's authenticators and lock-outs."""

import time
from typing import Any

from allauth.account.adapter import get_adapter as account_adapter
from allauth.mfa.adapter import get_adapter
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import TOTP, clear_totp_secret
from django.conf import settings
from django.contrib import admin, auth
from django.contrib.auth.views import LoginView
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from unfold.forms import AuthenticationForm

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import Shop, User

PENDING = "staff_sign_in"
SECONDS_FOR_THE_CODE = 600
BACKEND = "django.contrib.auth.backends.ModelBackend"


class PasswordForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        email, password = self.cleaned_data.get("username"), self.cleaned_data.get("password")
        if email and password:
            # This raises once the address, or the client, is locked out.
            self.user_cache = account_adapter().authenticate(
                self.request, email=email, password=password
            )
            if self.user_cache is None:
                raise self.get_invalid_login_error()
            self.confirm_login_allowed(self.user_cache)
        return self.cleaned_data


class PasswordView(LoginView):
    form_class = PasswordForm
    template_name = "admin/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        page = {"title": "Sign in", "app_path": self.request.get_full_path()}
        return super().get_context_data(**context) | admin.site.each_context(self.request) | page

    def form_valid(self, form: Any) -> HttpResponse:
        if settings.DEMO_DIR:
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
    return user if user and user.get_session_auth_hash() == pending["password"] else None


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def code(request: HttpRequest) -> HttpResponse:
    if (user := _half_signed_in(request)) is None:
        return redirect("admin:login")
    enrolled = get_adapter().is_mfa_enabled(user)
    typed = request.POST if request.method == "POST" else None
    form = (AuthenticateForm if enrolled else ActivateTOTPForm)(
        data=typed, user=user, label_suffix=""
    )
    context: dict[str, Any] = {"title": "Your code", "form": form}
    if not form.is_valid():
        if not enrolled:
            adapter = get_adapter()
            context["picture"] = adapter.build_totp_svg(adapter.build_totp_url(user, form.secret))
        return render(request, "admin/code.html", context, status=400 if form.errors else 200)
    destination = request.session.pop(PENDING)["next"]
    if not enrolled:
        context = {
            "title": "Recovery codes",
            "codes": _enrol(request, user, form),
            "next": destination,
        }
    auth.login(request, user, BACKEND)
    return (
        redirect(destination) if enrolled else render(request, "admin/recovery_codes.html", context)
    )


@transaction.atomic
def _enrol(request: HttpRequest, user: User, form: Any) -> list[str]:
    # Checking the code spends it, as at any later sign-in.
    TOTP.activate(user, form.secret).validate_code(form.cleaned_data["code"])
    clear_totp_secret(request)
    audit.record(Actor("staff", user.email), "second_factor_added", Shop.load())
    return list(RecoveryCodes.activate(user).get_unused_codes())
