"""Answers a repeated Idempotency-Key as at first. A request that fails leaves its key unused."""

import json
import re
from collections.abc import Callable
from typing import Any, cast

from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response

from billing.ops.web import request_keys
from subscriptions.api.plumbing.callers import Caller

HEADER = "Idempotency-Key"
PATTERN = r"^[ -~]{1,255}$"


class KeyConflictError(exceptions.APIException):
    status_code = 409
    default_code = "key_reused"
    default_detail = f"This {HEADER} was used for another request."


class _UnusedError(Exception):
    pass


def key_of(request: Request) -> str:
    key = request.headers.get(HEADER, "").strip(" ")
    if not re.fullmatch(PATTERN, key):
        raise exceptions.ValidationError(
            {HEADER: ["Send this header, with 1 to 255 printable ASCII characters."]}
        )
    return key


def once(request: Request, action: Callable[[], Any], *, status: int = 200) -> Response:
    """Answer with what `action` returns, which commits together with the key."""
    caller = cast(Caller | None, request.auth)
    contents = [request.method, request.path.removesuffix("/"), dict(request.data)]
    try:
        # Kept as text, since PostgreSQL would put an object's names in another order.
        answer, replayed = request_keys.once(
            scope=f"api:{caller.public_id if caller else ''}",
            key=key_of(request),
            contents=json.dumps(contents, sort_keys=True),
            action=lambda: json.dumps(action()),
        )
    except request_keys.KeyReusedError:
        raise KeyConflictError from None
    headers = {"Idempotent-Replayed": "true"} if replayed else None
    return Response(json.loads(answer), status, headers=headers)


def once_outside(request: Request, action: Callable[[], Any], *, status: int = 200) -> Response:
    """Like `once`, for an action that waits on the provider or on mail, outside any transaction.

    Simultaneous repeats may each run it, so it must be safe to repeat. All get the first answer.
    """

    def stop() -> None:
        raise _UnusedError

    try:
        return once(request, stop, status=status)
    except _UnusedError:
        pass
    answer = action()
    return once(request, lambda: answer, status=status)
