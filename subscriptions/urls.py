from django.http import HttpResponse
from django.urls import path

urlpatterns = [
    path("checkout/return/<str:signup_id>/", lambda r, **k: HttpResponse(), name="signup-return"),
    path("pay/<str:token>/", lambda r, **k: HttpResponse(), name="pay-link"),
]
