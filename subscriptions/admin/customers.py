from collections.abc import Iterator

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from billing.admin import invoices
from billing.models import Card, Customer, Invoice
from billing.ops.admin.columns import Column, lines, link
from billing.ops.admin.filters import by_day
from billing.ops.admin.pages import RecordPage
from billing.ops.admin.panels import Panel, facts, related, table
from billing.ops.models import SentMail
from fulfillment.admin.shipments import shipments_table
from subscriptions.admin import subscriptions

EMAIL = Column("email", "email")
SINCE = Column("customer since", "created_at")


def _expires(card: Card) -> str:
    return f"{card.exp_month:02d}/{card.exp_year}" if card.exp_month else ""


def _states(customer: Customer) -> str:
    rows = customer.subscriptions.all()
    return lines((link(row, subscriptions.state(row)) for row in rows), between=" ")


CARDS = [
    Column("card", str),
    Column("expires", _expires),
    Column("state", lambda card: invoices.card_trouble(card) or "Usable"),
    Column("Stripe id", "stripe_id"),
    Column("Stripe customer", "stripe_customer_id"),
]


@admin.register(Customer)
class CustomerAdmin(RecordPage):
    list_display = [
        Column("name", lambda customer: link(customer, customer.name), order="name"),
        EMAIL,
        Column("subscriptions", _states),
        SINCE,
    ]
    list_filter = [by_day("created_at", "first signup")]
    search_fields = [
        "name",
        "email",
        "public_id__exact",
        "cards__last4__exact",
        "cards__stripe_id__exact",
        "cards__stripe_customer_id__exact",
    ]
    search_help_text = "Name, email, last four, INV-, BOX- or id"
    numbers = {"INV": "invoices", "BOX": "shipments"}
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Customer]:
        return Customer.objects.prefetch_related("subscriptions")

    def heading(self, row: Customer) -> str:
        return row.name

    def panels(self, request: HttpRequest, row: Customer) -> Iterator[Panel]:
        yield facts("Customer", row, [EMAIL, SINCE, Column("id", "public_id")])
        yield related(
            "Subscriptions",
            subscriptions.with_items().order_by("-id"),
            [
                subscriptions.SUBSCRIPTION,
                subscriptions.BOX,
                subscriptions.STATE,
                subscriptions.RENEWS,
            ],
            customer=row.pk,
        )
        yield table("Cards", row.cards.order_by("-id"), CARDS, empty="No card is saved.")
        yield related(
            "Invoices",
            Invoice.objects.order_by("-id"),
            [invoices.NUMBER, invoices.ISSUED, invoices.TOTAL, invoices.STATE, invoices.PAID],
            customer=row.pk,
        )
        yield shipments_table(customer=row.pk)
        yield related(
            "Emails",
            SentMail.objects.order_by("-id"),
            [Column("subject", link), Column("sent", "sent_at")],
            customer=row.public_id,
        )
