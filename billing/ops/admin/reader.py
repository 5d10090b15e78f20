"""Knows who is reading a page, so that it links only to what they may open."""

from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, resolve

from billing.ops.web.middleware import View

# A column is given only its row, and the same columns serve many pages.
_request: ContextVar[Any] = ContextVar("request", default=None)


def note_reader(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        token = _request.set(request)
        try:
            return get_response(request)
        finally:
            _request.reset(token)

    return middleware


def linked_only_for(permission: str, view: Any) -> Any:
    """Say which permission a view asks for. A model's own pages need not say."""
    view.permission = permission
    return view


def may_open(url: str) -> bool:
    request = _request.get()
    if request is None or request.user.is_superuser:
        return True
    try:
        view = resolve(urlsplit(url).path).func
    except Resolver404:
        return True
    if page := getattr(view, "model_admin", None):
        return bool(page.has_view_permission(request))
    return not hasattr(view, "permission") or bool(request.user.has_perm(view.permission))
