from django.urls import include, path

urlpatterns = [
    path("api/", include("subscriptions.api.urls")),
    path("", include("subscriptions.portal.urls")),
]
