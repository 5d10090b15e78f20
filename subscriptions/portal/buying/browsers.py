"""A random id for each browser. It scopes checkout keys, so a shared address shares nothing.

It has a cookie of its own, because signing in or out replaces the session.
"""

import re
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from billing.ops.ids import token
from subscriptions.portal.responses import View

COOKIE = "nextbag_browser"
PREFIX = "browser-"
_LENGTH = 26


def id_of(request: HttpRequest) -> str:
    """The browser's id, which is empty until it has sent its cookie back."""
    value = request.COOKIES.get(COOKIE, "")
    return PREFIX + value if re.fullmatch(rf"[a-z0-9]{{{_LENGTH}}}", value) else ""


def identified(view: View) -> View:
    """Give an id to a browser that has none."""

    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response = view(request, **arguments)
        if not id_of(request):
            response.set_cookie(
                COOKIE,
                token(_LENGTH),
                max_age=timedelta(days=365),
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response

    return wrapper
