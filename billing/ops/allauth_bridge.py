"""All that signing in takes from allauth, much of which is outside its public interface.

Its own views look a customer up first, and do more work when there is one, so we drive their parts
from views of our own. Check this module whenever allauth is upgraded.
"""

from typing import Any, Self

from allauth.account import adapter as account_adapter
from allauth.account import utils
from allauth.account.internal.flows.login_by_code import LoginCodeVerificationProcess
from allauth.account.stages import LoginByCodeStage, LoginStageController
from allauth.core.internal import cryptokit
from allauth.mfa import adapter as mfa_adapter
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import TOTP, clear_totp_secret
from django.http import HttpRequest, QueryDict

from billing.ops.models import User
from billing.ops.web.clients import address_of


class AccountAdapter(account_adapter.DefaultAccountAdapter):  # type: ignore[misc]
    def get_client_ip(self, request: HttpRequest) -> str:
        return address_of(request)

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Add none: allauth's words would name the user's made-up address."""


class CodeSignIn:
    """A customer's sign-in that waits, in their browser's session, for its emailed code."""

    def __init__(self, process: LoginCodeVerificationProcess) -> None:
        self._process = process
        self.email: str = process.state["email"]
        self.code: str = process.code
        self.wrong_guesses: int = process.state["failed_attempts"]

    @classmethod
    def begin(cls, request: HttpRequest, *, email: str, code: str) -> None:
        process = LoginCodeVerificationProcess.initiate(request=request, user=None, email=email)
        process.state["code"] = code
        process.persist()

    @classmethod
    def pending(cls, request: HttpRequest) -> Self | None:
        stage = LoginStageController.enter(request, LoginByCodeStage.key)
        process = LoginCodeVerificationProcess.resume(stage) if stage else None
        return cls(process) if process else None

    def matches(self, typed: str) -> bool:
        return bool(cryptokit.compare_user_code(actual=typed, expected=self.code))

    def count_wrong_guess(self) -> bool:
        """Count a wrong code. Returns False, and ends the sign-in, if it was the last allowed."""
        return bool(self._process.record_invalid_attempt())

    def end(self) -> None:
        self._process.abort()


def new_code() -> str:
    return str(account_adapter.get_adapter().generate_login_code())


def normalized(typed_code: str) -> str:
    return str(cryptokit.normalize_user_code(typed_code))


def safe_next_url(request: HttpRequest) -> str:
    """The request's `next` address if it is one of this shop's, or else nothing."""
    return utils.get_next_redirect_url(request) or ""


def keeping_next_url(request: HttpRequest, path: str) -> str:
    return str(utils.passthrough_next_redirect_url(request, path, "next"))


class SecondFactorStep:
    """Asks staff for their authenticator's code, and sets one up for whoever has none."""

    def __init__(self, user: User, typed: QueryDict | None) -> None:
        self._user, self._adapter = user, mfa_adapter.get_adapter()
        self.is_first: bool = not self._adapter.is_mfa_enabled(user)
        form = ActivateTOTPForm if self.is_first else AuthenticateForm
        self.form = form(data=typed, user=user, label_suffix="")

    def qr_code(self) -> str:
        url = self._adapter.build_totp_url(self._user, self.form.secret)
        return str(self._adapter.build_totp_svg(url))

    def set_up(self, request: HttpRequest) -> list[str]:
        """Keep the authenticator whose code the form has accepted. Returns the recovery codes."""
        # Checking the code spends it, as at any later sign-in.
        TOTP.activate(self._user, self.form.secret).validate_code(self.form.cleaned_data["code"])
        clear_totp_secret(request)
        return list(RecoveryCodes.activate(self._user).get_unused_codes())
