"""The OpenAPI schema, and the page that shows it."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from subscriptions.api.plumbing.throttling import ByCaller

# Swagger UI draws its icons from data: addresses, and calls the API.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


@cache
def _schema() -> Any:
    """Build the schema, once: it is slow, and anyone may ask for it."""
    return SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]


class SchemaView(SpectacularAPIView):
    throttle_classes = [ByCaller]

    @extend_schema(exclude=True)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return Response(_schema())

    def handle_exception(self, exc: Exception) -> Response:
        # Errors are JSON, even where the schema itself would have been YAML.
        self.request.accepted_renderer = JSONRenderer()
        self.request.accepted_media_type = JSONRenderer.media_type
        return super().handle_exception(exc)


@csrf_exempt
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    """Show Swagger UI. drf-spectacular's own page for it has an inline style."""
    response = render(request, "api/docs.html")
    response["Content-Security-Policy"] = POLICY
    return response
