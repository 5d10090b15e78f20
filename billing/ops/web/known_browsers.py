"""A cookie that says that this browser has signed in to an account before.

It opens nothing, and outlives signing out. It only earns tries that strangers can't use up: see
sign_in_limits.py.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse

LIFETIME = timedelta(days=365)


@dataclass(frozen=True)
class Cookie:
    """A signed mark of one account.

    Its email is only the salt, so the cookie does not reveal it.
    """

    name: str

    def remember(self, response: HttpResponse, email: str) -> None:
        response.set_signed_cookie(
            self.name,
            "yes",
            salt=email,
            max_age=LIFETIME,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )

    def has_signed_in(self, request: HttpRequest, email: str) -> bool:
        return bool(request.get_signed_cookie(self.name, None, salt=email, max_age=LIFETIME))


STAFF = Cookie("nextbag_known_staff")
CUSTOMER = Cookie("nextbag_known_customer")
