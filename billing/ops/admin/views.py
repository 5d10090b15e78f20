"""What the admin's own views share."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse


def require(request: HttpRequest, *permissions: str) -> None:
    """Answer 403 unless the user has all of these."""
    if not request.user.has_perms(permissions):
        raise PermissionDenied


def render_page(
    request: HttpRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Draw a template inside the admin's header and menu."""
    context = admin.site.each_context(request) | context
    return TemplateResponse(request, template, context, status=status)
