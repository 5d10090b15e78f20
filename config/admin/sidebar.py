"""The menu, by job, and the marks around it."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import Model
from django.http import HttpRequest
from django.templatetags.static import static
from django.urls import reverse

from billing.models import (
    AccountName,
    Attempt,
    BalanceLine,
    Checkout,
    Customer,
    CustomerUpdate,
    Difference,
    Dispute,
    EventReceipt,
    ForgottenPayment,
    Invoice,
    LedgerEntry,
    Payout,
    Refund,
    Restore,
    Stoppage,
)
from billing.ops.admin.columns import list_url
from billing.ops.models import Alert, AuditEntry, OutboxMessage, SentMail, Shop, User
from billing.ops.web.middleware import shop_of
from fulfillment.models import Holiday, RoastDay, RoastWeekday, Shipment, Task
from subscriptions.admin.finance import views as reports
from subscriptions.models import (
    Cadence,
    Discount,
    Gift,
    Grind,
    Import,
    Incident,
    Move,
    Opening,
    Product,
    Roast,
    ShippingZone,
    Signup,
    Subscription,
    TaxRate,
    Term,
    Token,
)

# Icons are Material Symbols, which come with django-unfold.
MENU: dict[str, list[tuple[str, str, type[Model]]]] = {
    "Support": [
        ("Customers", "person", Customer),
        ("Subscriptions", "autorenew", Subscription),
        ("Signups", "shopping_cart", Signup),
        ("Gifts", "redeem", Gift),
        ("Sent emails", "mail", SentMail),
        ("Incidents", "emergency_home", Incident),
    ],
    "Roastery": [
        ("Shipments", "package_2", Shipment),
        ("Bulk tasks", "checklist", Task),
        ("Roast days", "local_fire_department", RoastDay),
        ("Holidays", "event_busy", Holiday),
    ],
    "Money": [
        ("Invoices", "receipt_long", Invoice),
        ("Attempts", "credit_card", Attempt),
        ("Refunds", "currency_exchange", Refund),
        ("Disputes", "gavel", Dispute),
        ("Payouts", "savings", Payout),
        ("Differences", "difference", Difference),
        ("Ledger", "account_balance", LedgerEntry),
    ],
    "Finance": [],
    "Catalog": [
        ("Products", "coffee", Product),
        ("Roasts", "contrast", Roast),
        ("Grinds", "grain", Grind),
        ("Cadences", "event_repeat", Cadence),
        ("Prepaid terms", "date_range", Term),
        ("Discount codes", "sell", Discount),
    ],
    "Moving in": [("Imports", "upload_file", Import), ("Going live", "flag", Move)],
    "Set-up": [
        ("Shop settings", "settings", Shop),
        ("Emails", "drafts", Opening),
        ("Shipping zones", "local_shipping", ShippingZone),
        ("Tax rates", "percent", TaxRate),
        ("Account names", "label", AccountName),
        ("Weekly roast days", "date_range", RoastWeekday),
        ("Staff", "badge", User),
        ("Groups", "groups", Group),
        ("API tokens", "key", Token),
    ],
    "Logs": [
        ("Audit trail", "history", AuditEntry),
        ("Alerts", "notifications", Alert),
        ("Stoppages", "pause_circle", Stoppage),
        ("Restores", "settings_backup_restore", Restore),
        ("Forgotten payments", "find_in_page", ForgottenPayment),
        ("Checkouts", "shopping_cart_checkout", Checkout),
        ("Stripe events", "webhook", EventReceipt),
        ("Stripe transactions", "swap_vert", BalanceLine),
        ("Updates to Stripe", "cloud_upload", CustomerUpdate),
        ("Outbox", "outbox", OutboxMessage),
    ],
}
FOLDED = {"Finance", "Catalog", "Moving in", "Set-up", "Logs"}


def may_view(request: HttpRequest, model: type[Model]) -> bool:
    """Whether the user may see these rows, on their own page or else on the operations page."""
    if not admin.site.is_registered(model):
        return request.user.has_perm("ops.view_operations")
    return admin.site.get_model_admin(model).has_view_permission(request)


def navigation(request: HttpRequest) -> list[dict[str, Any]]:
    jobs = {
        job: [
            (title, icon, list_url(model))
            for title, icon, model in pages
            if may_view(request, model)
        ]
        for job, pages in MENU.items()
    }
    if request.user.has_perm(reports.VIEW):
        jobs["Finance"] += [
            *(
                (r.title, r.icon, reverse("finance-report", args=[r.slug]))
                for r in reports.REPORTS.values()
            ),
            ("Month close", "lock_clock", reverse("next-to-close")),
        ]
    if request.user.has_perm("fulfillment.view_roastday"):
        jobs["Roastery"][:0] = [
            ("Calendar", "calendar_month", reverse("roast-calendar")),
            ("Green forecast", "eco", reverse("green-forecast")),
        ]
    groups = [
        {
            "title": job,
            "collapsible": job in FOLDED,
            "items": [{"title": title, "icon": icon, "link": link} for title, icon, link in pages],
        }
        for job, pages in jobs.items()
    ]
    first = [{"title": "Today", "icon": "home", "link": reverse("admin:index")}]
    if request.user.has_perm("ops.view_operations"):
        first.append({"title": "Operations", "icon": "monitoring", "link": reverse("operations")})
    return [{"items": first}, *groups]


def shop_name(request: HttpRequest) -> str:
    return shop_of(request).name


def environment(request: HttpRequest) -> list[str] | None:
    return ["Sandbox", "warning"] if settings.SANDBOX else None


def stylesheet(request: HttpRequest) -> str:
    return static("admin/nextbag.css")
