"""/healthz: can this web process reach the database?"""

from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from config.demo.folder import DemoFolder

View = Callable[[HttpRequest], HttpResponse]


def healthz(request: HttpRequest) -> HttpResponse:
    if settings.DEMO_DIR and not DemoFolder(Path(settings.DEMO_DIR)).ready.exists():
        return _answer("starting", status=503)
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return _answer("database unreachable", status=503)
    return _answer("ok", status=200)


def answer_probes(get_response: View) -> View:
    """Answer ahead of other middleware: a load balancer probes by IP address, over plain HTTP."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return healthz(request) if request.path == "/healthz" else get_response(request)

    return middleware


def _answer(state: str, *, status: int) -> HttpResponse:
    return JsonResponse({"status": state}, status=status, headers={"Cache-Control": "no-store"})
