"""The one shape of every API error."""

from collections.abc import Iterator
from typing import Any

import structlog
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import exception_handler

from billing.errors import PaymentError, ProviderUnavailableError

log = structlog.get_logger(__name__)

INVALID = "Some fields need correcting. This request made no charge."
UNEXPECTED = (
    "Something went wrong on our side. If this was a payment, don't pay again: "
    "repeat the request with the same Idempotency-Key."
)


class ErrorDetailSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField(help_text="A sentence that can be shown to the buyer.")

    def get_fields(self) -> dict[str, Any]:
        # Declared as an attribute, it would hide the serializer's own `fields`.
        by_path = serializers.DictField(
            child=serializers.ListField(child=serializers.CharField()),
            help_text="Messages by the path of each field, such as `items.0.grind`.",
        )
        return super().get_fields() | {"fields": by_path}


class ErrorSerializer(serializers.Serializer[Any]):
    error = ErrorDetailSerializer()


def respond(error: Exception, context: dict[str, Any]) -> Response:
    if isinstance(error, PaymentError):
        status = 503 if isinstance(error, ProviderUnavailableError) else 409
        return Response(_body(error.code, str(error)), status)
    if isinstance(error, Http404):
        error = exceptions.NotFound()
    response = exception_handler(error, context)
    if response is None:
        log.exception("api_request_failed")
        return Response(_body("server_error", UNEXPECTED), 500)
    if isinstance(error, exceptions.ValidationError):
        fields: dict[str, list[str]] = {}
        for path, message in _flatten(error.detail):
            fields.setdefault(path, []).append(message)
        response.data = _body("invalid", INVALID, fields)
    else:
        detail = response.data["detail"]
        response.data = _body(detail.code, str(detail))
    return response


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    return JsonResponse(_body("not_found", "Not found."), status=404)


def _body(code: str, message: str, fields: dict[str, list[str]] | None = None) -> dict[str, Any]:
    return {"error": {"code": code, "message": message, "fields": fields or {}}}


def _flatten(detail: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            whole = name == api_settings.NON_FIELD_ERRORS_KEY
            yield from _flatten(inner, path if whole else (*path, str(name)))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else (*path, str(index)))
    else:
        yield ".".join(path), str(detail)
