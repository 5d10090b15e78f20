"""What must always hold within the database. Each rule is one query for the rows that break it."""

from collections.abc import Iterator
from typing import Any

from django.db.models import (
    Count,
    Exists,
    F,
    IntegerField,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
)
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from billing.models import (
    Account,
    Attempt,
    Credit,
    Customer,
    Invoice,
    InvoiceLine,
    InvoiceTax,
    LedgerEntry,
    LedgerLine,
    Refund,
)
from billing.models.payment import UNRETURNED_SURPLUS
from billing.ops.models import AuditEntry
from fulfillment.models import Shipment
from subscriptions.lifecycle import prepaid
from subscriptions.models import Cycle, Subscription

Rule = tuple[str, QuerySet[Any]]
NET = F("sales") + F("shipping") - F("discount")


def rules() -> Iterator[Rule]:
    yield from _invoices()
    yield from _ledger()
    yield from _shipments()
    yield from _subscriptions()


def _sum(rows: QuerySet[Any], value: Combinable | str, by: str = "invoice") -> Coalesce:
    """The sum of `value` over those of `rows` that belong to the outer row."""
    totals = rows.filter(**{by: OuterRef("pk")}).order_by().values(by).annotate(sum=Sum(value))
    return Coalesce(Subquery(totals.values("sum")), 0)


def _differ(rows: QuerySet[Any], left: Combinable, right: Combinable) -> QuerySet[Any]:
    return rows.exclude(Exact(left, right))


def _invoices() -> Iterator[Rule]:
    invoices = Invoice.objects.all()
    for kind, column in (
        ("item", F("subtotal")),
        ("shipping", F("shipping")),
        ("discount", -F("discount")),
        ("credit", -F("credit")),
    ):
        lines = _sum(InvoiceLine.objects.filter(kind=kind), F("quantity") * F("unit_price"))
        yield f"an invoice's {kind} lines add up", _differ(invoices, lines, column)
    yield (
        "an invoice's taxes add up",
        _differ(invoices, _sum(InvoiceTax.objects.all(), "amount"), F("tax")),
    )
    received = _sum(Attempt.objects.filter(state="paid", surplus=False), "amount_received")
    yield (
        "a paid invoice received its total",
        _differ(invoices.filter(state="paid"), received, F("total")),
    )
    yield (
        "an invoice that received money is paid",
        invoices.exclude(state="paid").alias(received=received).exclude(received=0),
    )
    yield "no payment is surplus", Attempt.objects.filter(UNRETURNED_SURPLUS)
    yield (
        "a void invoice has no attempt that could succeed",
        invoices.filter(state="void", attempts__resolved=False),
    )
    is_gift = Q(purpose=Invoice.Purpose.GIFT)
    yield (
        "a gift's invoice has its gift, and any other its cycle",
        invoices.filter((is_gift & Q(gift=None)) | (~is_gift & Q(cycle=None))),
    )


def _ledger() -> Iterator[Rule]:
    yield (
        "a ledger entry balances",
        LedgerEntry.objects.annotate(sum=Sum("lines__amount"), count=Count("lines")).filter(
            ~Q(sum=0) | Q(count=0)
        ),
    )

    def booked(account: Account, *kinds: str) -> Coalesce:
        lines = LedgerLine.objects.filter(account=account)
        lines = lines.filter(entry__kind__in=kinds) if kinds else lines
        return _sum(lines, "amount", by="entry__invoice")

    received = _sum(Attempt.objects.filter(state="paid"), "amount_received")
    unshipped = _sum(Shipment.objects.to_ship(), NET)
    refunds = Refund.objects.filter(state__in=Refund.MADE)
    yield (
        "the books hold what an invoice received",
        _differ(
            Invoice.objects.all(), booked(Account.STRIPE_BALANCE, "payment", "surplus"), received
        ),
    )
    yield (
        "the books hold what went back to a card",
        _differ(
            Invoice.objects.all(),
            booked(Account.STRIPE_BALANCE, "refund", "refund_failed") * -1,
            _sum(refunds.filter(booked=True).exclude(attempt=None), "amount"),
        ),
    )
    yield (
        "the books hold a paid invoice's tax",
        _differ(
            Invoice.objects.filter(state="paid"),
            booked(Account.TAX_PAYABLE),
            _sum(refunds.filter(booked=True), "tax") - F("tax"),
        ),
    )
    yield (
        "a payment's refunds are within it",
        _differ(Attempt.objects.all(), _sum(refunds, "amount", by="attempt"), F("refunded"))
        | Attempt.objects.filter(refunded__gt=F("amount_received")),
    )
    yield (
        "a customer's credit is the sum of its changes",
        _differ(
            Customer.objects.all(), _sum(Credit.objects.all(), "amount", by="customer"), F("credit")
        ),
    )
    yield (
        "deferred revenue equals what has not shipped",
        _differ(Invoice.objects.all(), booked(Account.DEFERRED_REVENUE), unshipped * -1),
    )


def _shipments() -> Iterator[Rule]:
    paid = Invoice.objects.filter(state="paid")
    yield "a shipment's invoice is paid", Shipment.objects.exclude(invoice__state="paid")
    yield "a paid invoice has a shipment", paid.filter(shipments=None)
    yield (
        "an invoice's shipments share its revenue",
        _differ(paid, _sum(Shipment.objects.all(), NET), F("total") + F("credit") - F("tax")),
    )
    by_hand = AuditEntry.objects.filter(subject=OuterRef("public_id"), action="released_by_hand")
    yield (
        "a released shipment passed the payment check, or the owner gave a reason",
        Shipment.objects.paid_for()
        .exclude(released_at=None)
        .filter(Q(payment_read_at=None) | ~Q(problem=""), invoice__total__gt=0)
        .filter(~Exists(by_hand)),
    )


def _subscriptions() -> Iterator[Rule]:
    subscriptions = Subscription.objects.all()
    yield (
        "a subscription's period is that of its latest cycle",
        subscriptions.annotate(
            last=Coalesce(Max("cycles__period"), 0, output_field=IntegerField())
        ).exclude(last=F("period")),
    )
    yield (
        "an open invoice is its subscription's only one",
        Invoice.objects.filter(state="open").filter(
            ~Exists(
                Cycle.objects.filter(
                    invoice=OuterRef("pk"), subscription__open_invoice=F("invoice")
                )
            )
        ),
    )
    yield (
        "a subscription waits only for an open invoice",
        subscriptions.filter(open_invoice__state__in=["paid", "void"]),
    )
    yield (
        "a past due subscription has a declined invoice",
        subscriptions.filter(state="past_due", open_invoice__declined_on=None),
    )
    yield (
        "an active subscription has no declined invoice",
        subscriptions.filter(state="active", open_invoice__declined_on__isnull=False),
    )
    yield (
        "an expired subscription is owed no box",
        subscriptions.filter(prepaid.OWES, state="expired"),
    )
    yield (
        "an expired subscription owes nothing and has a reason",
        subscriptions.filter(Q(open_invoice__isnull=False) | Q(ending=""), state="expired"),
    )
