"""Showing what came of a POST after a redirect, since a browser can't go Back to a POST."""

import time
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse

from subscriptions.portal.responses import SeeOther, View

SECONDS_KEPT = 60
_SESSION_KEY = "outcome"


def after_redirect(view: View) -> View:
    """Redirect a POST that the view answers with a page, and show that page once.

    Back and reload then run the view afresh, so they never repeat a "You have not been charged"
    that has stopped being true. This is for a page on which little is typed.
    """

    @wraps(view)
    def wrapper(request: HttpRequest, *given: Any, **named: Any) -> HttpResponse:
        path, kept = request.get_full_path(), request.session.get(_SESSION_KEY)
        if kept and kept["path"] == path:
            del request.session[_SESSION_KEY]
            request.session.save()  # Django would not, after a 503
            if request.method != "POST" and time.time() < kept["until"]:
                return HttpResponse(kept["html"], status=kept["status"], headers=kept["headers"])
        response = view(request, *given, **named)
        # Someone who is over a limit must not be able to make us store more.
        if request.method != "POST" or "Location" in response or response.status_code == 429:
            return response
        request.session[_SESSION_KEY] = {
            "path": path,
            "until": time.time() + SECONDS_KEPT,
            "html": response.content.decode(),
            "status": response.status_code,
            "headers": dict(response.headers),
        }
        return SeeOther(path)

    return wrapper
