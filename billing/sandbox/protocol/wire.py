"""Just enough HTTP/1.1 for the SDK and a browser.

`http.server` parses headers with the email package, which costs more than a whole charge does
here, and the sandbox shares its cores with the workers that it is used to measure.
"""

import json
from dataclasses import dataclass, field
from http import HTTPStatus
from io import BufferedIOBase
from typing import Any, Literal

from billing.sandbox.state.errors import ApiError

MAX_LINE = 65_536
MAX_HEADERS = 100
MAX_BODY = 1_000_000


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: str
    keep_alive: bool

    @property
    def api_key(self) -> str:
        scheme, _, key = self.headers.get("authorization", "").partition(" ")
        return key if scheme == "Bearer" else ""


@dataclass
class Response:
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})
    delivery: Literal["whole", "cut", "dropped"] = "whole"

    @classmethod
    def of(cls, value: Any, status: int = 200) -> "Response":
        return cls(status, json.dumps(value, separators=(",", ":")))

    @classmethod
    def of_error(cls, error: ApiError) -> "Response":
        return cls.of({"error": error.error}, error.status)

    def encode(self) -> bytes:
        if self.delivery == "dropped":
            return b""
        body = self.body.encode()
        lines = [
            f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}",
            f"Content-Length: {len(body)}",
            *(f"{name}: {value}" for name, value in self.headers.items()),
        ]
        if self.delivery == "cut":
            body = body[: len(body) // 2]
        return "\r\n".join(lines).encode("latin-1") + b"\r\n\r\n" + body


def read_request(stream: BufferedIOBase) -> Request | None:
    """Read one request, or return None if the client has gone."""
    line = stream.readline(MAX_LINE)
    if not line:
        return None
    try:
        method, target, version = line.decode("ascii").split()
        headers = _read_headers(stream)
        length = int(headers.get("content-length", "0"))
        if length < 0 or "transfer-encoding" in headers:
            raise ApiError("Send the body with a Content-Length.", status=411)
        if length > MAX_BODY:
            raise ApiError("The request body is too large.", status=413)
        body = stream.read(length)
        if len(body) < length:
            return None
        path, _, query = target.partition("?")
        keep_alive = version == "HTTP/1.1" and headers.get("connection", "").lower() != "close"
        return Request(method, path, query, headers, body.decode(), keep_alive)
    except ValueError as error:
        raise ApiError("The request is not valid HTTP with a UTF-8 body.") from error


def _read_headers(stream: BufferedIOBase) -> dict[str, str]:
    headers: dict[str, str] = {}
    for _ in range(MAX_HEADERS):
        line = stream.readline(MAX_LINE).decode("latin-1").strip()
        if not line:
            return headers
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    raise ApiError("Too many headers.", status=431)
