"""The admin's pages that belong to no one model."""

from django.contrib import admin
from django.urls import path

from config.admin import copies
from config.admin.operations import views

guarded = admin.site.admin_view

urlpatterns = [
    path("operations/", guarded(views.page), name="operations"),
    path("operations/do/<slug:name>/", guarded(views.throw_switch), name="operations-switch"),
    path("operations/retry/<slug:name>/", guarded(views.retry), name="operations-retry"),
    path("confirm-site/", guarded(copies.confirm_site), name="confirm-site"),
]
