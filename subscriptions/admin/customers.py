from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest

from billing import credits
from billing.admin import invoices
from billing.admin.amounts import AmountForm, amount
from billing.models import Card, Customer, Invoice
from billing.ops.admin.actions import Action, ReasonForm, Result, done, refused, unchanged
from billing.ops.admin.columns import Column, lines, link
from billing.ops.admin.filters import by_day
from billing.ops.admin.pages import RecordPage
from billing.ops.admin.panels import Panel, facts, related, table
from billing.ops.audit import Actor
from billing.ops.middleware import shop_of
from billing.ops.models import SentMail
from fulfillment.admin.refund_actions import PERMISSION
from fulfillment.admin.refunds import refunds_table
from fulfillment.admin.shipments import shipments_table
from subscriptions.admin import subscriptions
from subscriptions.admin.disputes import disputes_table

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


class CreditForm(AmountForm, ReasonForm):
    credits_seen = forms.IntegerField(widget=forms.HiddenInput)


def _give_credit(customer: Customer, actor: Actor, **typed: Any) -> Result:
    try:
        given = credits.give(customer_id=customer.pk, actor=actor, **typed)
    except ValidationError as error:
        return refused(" ".join(error.messages))
    if given:
        return done("The credit goes towards their next renewal.")
    return unchanged("Their credit has changed since you looked, so none was added.")


GIVE_CREDIT = Action(
    name="give-credit",
    label="Give store credit",
    explanation="It comes off their next renewal.",
    run=_give_credit,
    offered=lambda customer: True,
    form=CreditForm,
    seen=lambda customer: {"credits_seen": customer.credits.count()},
    permission=PERMISSION,
)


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
    buttons = [GIVE_CREDIT]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Customer]:
        return Customer.objects.prefetch_related("subscriptions")

    def heading(self, row: Customer) -> str:
        return row.name

    def panels(self, request: HttpRequest, row: Customer) -> Iterator[Panel]:
        credit = amount("store credit", "credit", shop_of(request).currency)
        yield facts("Customer", row, [EMAIL, SINCE, credit, Column("id", "public_id")])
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
        yield refunds_table(invoice__customer=row.pk)
        yield disputes_table(invoice__customer=row.pk)
        yield related(
            "Emails",
            SentMail.objects.order_by("-id"),
            [Column("subject", link), Column("sent", "sent_at")],
            customer=row.public_id,
        )
