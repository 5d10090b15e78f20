from django.urls import include, path

urlpatterns = [
    path("api/", include("subscriptions.api.urls")),
    path("account/", include("subscriptions.portal.account.urls")),
    path("", include("subscriptions.portal.urls")),
]
