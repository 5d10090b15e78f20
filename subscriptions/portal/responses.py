"""The headers and status codes that pages about money have in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.views.decorators.http import require_http_methods

from billing.errors import PaymentError, ProviderUnavailableError
from billing.safeguards.card_testing import TooManyCheckoutsError

View = Callable[..., HttpResponse]

LOOKS = 6
SECONDS_BETWEEN_LOOKS = 5


class SeeOther(HttpResponseRedirect):
    status_code = 303


def private(view: View, *, referrer: str = "same-origin") -> View:
    """Keep a page, and its address, from caches, search engines and other sites.

    It takes GET, HEAD and POST, unless a decorator above this one allows fewer.
    """

    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(view)
    def wrapper(request: HttpRequest, **arguments: Any) -> HttpResponse:
        # No browser sends another, and some can spell text that can't be stored or shown.
        if (request.encoding or "utf-8").lower() != "utf-8":
            raise BadRequest("Forms must be sent as UTF-8.")
        response = view(request, **arguments)
        add_never_cache_headers(response)
        # Not no-referrer: browsers would then post our own forms with no origin, and fail CSRF.
        response["Referrer-Policy"] = referrer
        response["X-Robots-Tag"] = "noindex"
        return response

    return wrapper


def secret(view: View) -> View:
    """Like `private`, for a page whose address is its key: not even our stylesheet is told it."""
    return private(view, referrer="strict-origin")


def status_of(problem: PaymentError | None) -> int:
    if problem is None:
        return 200
    if isinstance(problem, TooManyCheckoutsError):
        return 429
    return 503 if isinstance(problem, ProviderUnavailableError) else 409


def still_checking(request: HttpRequest, path: str) -> HttpResponse:
    """A page that goes to `path` for news a few times, and that the reader can stop."""
    looks = {str(n): n for n in range(LOOKS + 1)}.get(request.GET.get("looks", ""), 0)
    context = {
        "again_url": path,
        "stop_url": f"{path}?looks={LOOKS}" if looks < LOOKS else "",
        "seconds": SECONDS_BETWEEN_LOOKS,
    }
    response = render(request, "portal/checking.html", context)
    if looks < LOOKS:
        response["Refresh"] = f"{SECONDS_BETWEEN_LOOKS}; url={path}?looks={looks + 1}"
    return response
