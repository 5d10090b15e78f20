"""/healthz: can this web process reach the database?"""

from collections.abc import Callable
from pathlib import Path

import psycopg
from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from config.demo.folder import DemoFolder

PATIENCE_SECONDS = 3

View = Callable[[HttpRequest], HttpResponse]


def healthz(request: HttpRequest) -> HttpResponse:
    if settings.DEMO_DIR and not DemoFolder(Path(settings.DEMO_DIR)).ready.exists():
        return _answer("starting", status=503)
    try:
        # Straight from the pool, which checks the connection, so as to wait less than a page does.
        pool = connection.pool  # type: ignore[attr-defined]
        pool.open()
        pool.putconn(pool.getconn(timeout=PATIENCE_SECONDS))
    except psycopg.Error:
        return _answer("database unreachable", status=503)
    return _answer("ok", status=200)


def answer_probes(get_response: View) -> View:
    """Answer ahead of other middleware: a load balancer probes by IP address, over plain HTTP."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return healthz(request) if request.path == "/healthz" else get_response(request)

    return middleware


def _answer(state: str, *, status: int) -> HttpResponse:
    return JsonResponse({"status": state}, status=status, headers={"Cache-Control": "no-store"})
