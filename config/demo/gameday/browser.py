"""One customer's browser. Each request is timed by itself, so it follows no redirect to
another page."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from html import unescape
from http.client import HTTPConnection, HTTPException
from http.cookies import SimpleCookie
from typing import Literal
from urllib.parse import urlencode, urlsplit

from billing.errors import AlreadyPaidError, NotChargedError, StillCheckingError
from config.demo.gameday.controls import Controls
from config.demo.gameday.records import Answer

PATIENCE_SECONDS = 60
VERDICTS = [error.verdict for error in (AlreadyPaidError, NotChargedError, StillCheckingError)]


@dataclass(frozen=True)
class Request:
    path: str
    method: str = "get"
    values: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    status: int = 0
    html: str = ""
    location: str = ""

    def says(self, words: str) -> bool:
        return words in unescape(self.html)

    def press(self, label: str, **typed: str) -> Request:
        method, action, values = Controls(self.html).press(label)
        return Request(action, method, values | typed)

    def follow(self, label: str) -> Request:
        link = next(link for link in Controls(self.html).links if label in link["text"])
        return Request(urlsplit(link["href"]).path)


class Browser:
    """Sends and times requests, on http.client, which takes little processor from the shop."""

    def __init__(self, url: str, answers: list[Answer], cookies: dict[str, str]) -> None:
        self._host = urlsplit(url).netloc
        self._answers = answers
        self._cookies = cookies

    def send(
        self, request: Request, kind: Literal["portal", "checkout", "card"], due_at: float = 0
    ) -> Reply:
        at = due_at or time.time()
        try:
            reply = self._exchange(request)
            # A form's own page gives its answer after a redirect, and the two are timed as one.
            if request.method == "post" and reply.location.partition("?")[0] == request.path:
                reply = self._exchange(Request(reply.location))
        except (OSError, HTTPException):
            reply = Reply()
        seconds = time.time() - at
        told = kind == "card" and any(map(reply.says, VERDICTS))
        self._answers.append(Answer(kind, request.path, at, seconds, reply.status, told))
        return reply

    def _exchange(self, request: Request) -> Reply:
        headers = {"Cookie": "; ".join(f"{k}={v}" for k, v in self._cookies.copy().items())}
        path, body = request.path, None
        if request.method == "post":
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            body = urlencode(request.values).encode()
        elif request.values:
            path += f"?{urlencode(request.values)}"
        with closing(HTTPConnection(self._host, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(request.method.upper(), path, body, headers)
            response = connection.getresponse()
            html = response.read().decode()
        for line in response.headers.get_all("Set-Cookie", []):
            self._cookies.update({k: v.coded_value for k, v in SimpleCookie(line).items()})
        return Reply(response.status, html, response.getheader("Location", ""))
