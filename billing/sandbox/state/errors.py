"""Errors, in the shape that Stripe reports them."""

from typing import Any


class CannotStartError(Exception):
    """Something that whoever starts the sandbox can mend, such as a busy port."""


class ApiError(Exception):
    """A refusal before execution began: nothing is written, nor stored under the key."""

    def __init__(self, message: str, *, status: int = 400, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.error = {"type": "invalid_request_error", "message": message, **details}


class ExecutionError(ApiError):
    """A failure once execution began, such as a decline: its writes stay, and it is replayed."""


def no_such(kind: str, object_id: str, param: str | None = None) -> ApiError:
    """The error for an unknown id: a 404 if it is in the path, and a 400 in a parameter."""
    return ApiError(
        f"No such {kind}: '{object_id}'",
        status=400 if param else 404,
        code="resource_missing",
        param=param or "id",
    )


def missing_param(param: str) -> ApiError:
    return ApiError(f"Missing required param: {param}.", code="parameter_missing", param=param)


def not_modelled(what: str, param: str) -> ApiError:
    return ApiError(f"The sandbox does not model {what}.", param=param)


def error_for_status(status: int) -> ApiError:
    if status == 401:
        return ApiError("Invalid API Key provided. The sandbox takes any sk_test_ key.", status=401)
    if status == 429:
        return ApiError("Request rate limit exceeded.", status=429, code="rate_limit")
    return ApiError("An unknown error occurred.", status=status, type="api_error")
