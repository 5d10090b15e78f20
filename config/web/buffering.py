"""Keeps Django's threads and database connections from ever waiting for a client.

A request is read whole before Django sees it, and Django has finished with a reply before any of
it is sent. Both wait in memory, or in a temporary file if they are large.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from http import HTTPStatus
from importlib import import_module
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIEnvironment
from wsgiref.util import FileWrapper

import structlog
from django.conf import settings
from django.contrib.auth import SESSION_KEY, get_user_model
from django.http import parse_cookie

from billing.ops.db.threads import Pool
from config.web.pacing import TooSlowError
from subscriptions.imports import layouts

PIECE = 64 * 1024
# Well over any form, API call or webhook. Only staff upload files.
LARGEST_BODY = 1024 * 1024
# A file of subscribers, and one of their cards.
LARGEST_UPLOAD = 2 * layouts.MOST_BYTES + LARGEST_BODY

# The status, the code that the API gives it, and the words.
Refusal = tuple[HTTPStatus, str, str]
TOO_SLOW = (HTTPStatus.REQUEST_TIMEOUT, "too_slow", "The request came too slowly. Send it again.")
CUT_SHORT = (HTTPStatus.BAD_REQUEST, "bad_request", "The request was cut short. Send it again.")
TOO_LARGE = (
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "too_large",
    "The request is too large. Only staff who are signed in can send a file, "
    f"of up to {layouts.MOST_BYTES // 10**6} MB.",
)

log = structlog.get_logger(__name__)


class Buffered:
    """A WSGI application that runs another on a fixed number of threads, in order of arrival."""

    def __init__(self, application: Callable[..., Any], *, threads: int) -> None:
        self._application = application
        # Its threads start with the first request, which is after gunicorn has forked.
        self._pages = Pool(threads, thread_name_prefix="page")

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with SpooledTemporaryFile(PIECE) as body:
            if refusal := self._receive(environ, body):
                return _refuse(refusal, environ, start_response)
            # Django reads only a body of stated length, which a chunked one now has too.
            environ |= {"wsgi.input": body, "CONTENT_LENGTH": str(body.tell())}
            body.seek(0)
            return self._pages.submit(self._answer, environ, start_response).result()

    def _receive(self, environ: WSGIEnvironment, body: IO[bytes]) -> Refusal | None:
        declared, most = int(environ.get("CONTENT_LENGTH") or 0), LARGEST_BODY
        try:
            while True:
                size = max(declared, body.tell())
                if (
                    most < size <= LARGEST_UPLOAD
                    and self._pages.submit(_is_staff, environ).result()
                ):
                    most = LARGEST_UPLOAD
                if size > most:
                    return TOO_LARGE
                if not body.write(environ["wsgi.input"].read(PIECE)):
                    return CUT_SHORT if body.tell() < declared else None
        except TooSlowError:
            return TOO_SLOW

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with closing(self._application(environ, start_response)) as response, ExitStack() as failed:
            reply = failed.enter_context(SpooledTemporaryFile(PIECE))
            for piece in response:
                reply.write(piece)
            failed.pop_all()  # from here on the server closes it
        reply.seek(0)
        return FileWrapper(reply, PIECE)


def _is_staff(environ: WSGIEnvironment) -> bool:
    """Whether the session is staff's, and so may send a large body. The admin checks it in full."""
    cookies = parse_cookie(environ.get("HTTP_COOKIE", ""))
    store = import_module(settings.SESSION_ENGINE).SessionStore
    user_id = store(cookies.get(settings.SESSION_COOKIE_NAME)).get(SESSION_KEY)
    staff = get_user_model().objects.filter(is_staff=True, is_active=True)
    return user_id is not None and staff.filter(pk=user_id).exists()


def _refuse(refusal: Refusal, environ: WSGIEnvironment, start: StartResponse) -> list[bytes]:
    status, code, text = refusal
    log.warning("request_refused", code=status.value, why=code)
    kind = "text/plain"
    if environ["PATH_INFO"].startswith("/api/"):
        error = {"code": code, "message": text, "fields": {}}
        kind, text = "application/json", json.dumps({"error": error})
    headers = [("Content-Type", kind), ("Content-Length", str(len(text)))]
    start(f"{status.value} {status.phrase}", headers)
    return [text.encode()]
