"""Every API route answers with and without a trailing slash: a POST can't be redirected."""

from collections.abc import Callable
from typing import Any

from django.http.response import HttpResponseBase
from django.urls import URLPattern, path

# Path, its pattern, method and view, as drf-spectacular lists them.
Endpoint = tuple[str, str, str, Any]


def route(pattern: str, view: Callable[..., HttpResponseBase], *, name: str) -> list[URLPattern]:
    return [path(pattern, view, name=name), path(f"{pattern}/", view)]


def without_slashed_twins(endpoints: list[Endpoint]) -> list[Endpoint]:
    """Leave out the routes that end in a slash, so that the schema lists each once."""
    return [endpoint for endpoint in endpoints if not endpoint[0].endswith("/")]
