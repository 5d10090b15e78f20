"""The admin's pages that belong to no one model."""

from django.contrib import admin
from django.urls import path

from config.admin import copies
from config.admin.finance import closing, standing
from config.admin.finance import views as reports
from config.admin.operations import views

guarded = admin.site.admin_view

urlpatterns = [
    path("operations/", guarded(views.page), name="operations"),
    path("operations/do/<slug:name>/", guarded(views.throw_switch), name="operations-switch"),
    path("operations/retry/<slug:name>/", guarded(views.retry), name="operations-retry"),
    path("finance/reconcile/", guarded(standing.reconcile_now), name="reconcile-now"),
    path("finance/close/", guarded(closing.next_to_close), name="next-to-close"),
    path("finance/close/<slug:name>/", guarded(closing.page), name="month-close"),
    path(
        "finance/close/<slug:name>/<slug:layout>/<slug:currency>/",
        guarded(closing.export),
        name="journal",
    ),
    path("finance/<slug:slug>/", guarded(reports.report), name="finance-report"),
    path("finance/<slug:slug>/rows/", guarded(reports.rows), name="finance-rows"),
    path("confirm-site/", guarded(copies.confirm_site), name="confirm-site"),
]
