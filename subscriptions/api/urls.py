from django.urls import re_path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from subscriptions.api import catalog, errors, signups
from subscriptions.api.routing import route


class SchemaView(SpectacularAPIView):
    def handle_exception(self, exc: Exception) -> Response:
        # Errors are JSON, even where the schema itself would have been YAML.
        self.request.accepted_renderer = JSONRenderer()
        self.request.accepted_media_type = JSONRenderer.media_type
        return super().handle_exception(exc)


urlpatterns = [
    *route("v1/catalog", catalog.CatalogView.as_view(), name="api-catalog"),
    *route("v1/subscriptions", signups.SubscriptionsView.as_view(), name="api-subscriptions"),
    *route("v1/signups/<str:id>", signups.SignupView.as_view(), name="api-signup"),
    *route("v1/schema", SchemaView.as_view(), name="api-schema"),
    re_path("", errors.no_such_route),
]
