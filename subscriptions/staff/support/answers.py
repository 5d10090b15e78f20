"""The two questions that most tickets ask, answered in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils import timezone

from billing import money
from billing.models import Attempt, Customer, Difference
from billing.ops import clock
from billing.ops.days import in_full
from fulfillment.models import Shipment

RECENT = 4
State = Shipment.State


@dataclass(frozen=True)
class Verdict:
    good: bool
    words: str
    charges: list[Attempt]


def charged_twice(customer: Customer) -> Verdict:
    attempts = Attempt.objects.filter(invoice__customer=customer).select_related(
        "invoice__cycle", "card"
    )
    paid = attempts.filter(state=Attempt.State.PAID).order_by("-id")
    recent = list(paid[:RECENT])
    if extra := paid.filter(surplus=True).first():
        amount = money.show(extra.amount_received, extra.invoice.currency)
        fate = "It is still to be refunded." if extra.holds_surplus else "It has gone back."
        return Verdict(
            False, f"Yes: {amount} was taken for {extra.invoice}, and not owed. {fate}", recent
        )
    unbooked = Difference.objects.filter(invoice__customer=customer, kind=Difference.Kind.DUPLICATE)
    if difference := unbooked.select_related("invoice").first():
        return Verdict(False, f"Yes: Stripe has a second payment for {difference.invoice}.", recent)
    words = "No. No invoice was paid more than once."
    if customer.subscriptions.not_ended().count() > 1:
        words += " They have more than one subscription, and each is charged by itself."
    if attempts.filter(state=Attempt.State.UNKNOWN).exists():
        words += " One payment is under way, and can succeed only once."
    return Verdict(True, words, recent)


def parcels(customer: Customer) -> Iterator[tuple[Shipment | None, str]]:
    """Say where each coming parcel is, and the last that left."""
    for invoice in customer.invoices.filter(state="open").select_related("cycle"):
        box = f"The box of {in_full(invoice.cycle.starts_on)}"
        yield None, f"{box} is not paid for, so it is not being roasted."
    if owed := customer.shipments.owed().count():
        yield None, f"Prepaid boxes that come later, or wait for a gift's recipient: {owed}."
    rows = customer.shipments.dated().select_related("roast_day")
    coming = rows.to_ship().order_by("roast_day__on")[:RECENT]
    for parcel in (*coming, *rows.exclude(state__in=Shipment.TO_SHIP).order_by("-id")[:1]):
        yield parcel, whereabouts(parcel)


def whereabouts(parcel: Shipment) -> str:
    roast = in_full(parcel.day.on)
    left = in_full(timezone.localdate(parcel.shipped_at)) if parcel.shipped_at else ""
    carrier = f" with {parcel.carrier}" if parcel.carrier else ""
    if parcel.state == State.HELD and parcel.problem:
        return f"Kept back. {parcel.get_problem_display()}."
    if parcel.state == State.HELD and parcel.day.cutoff_at <= clock.now():
        return f"Paid for, and waiting for its payment to be checked for the roast of {roast}."
    if parcel.pickup and parcel.state in (State.SHIPPED, State.DELIVERED):
        return "Collected." if parcel.delivered_at else f"Ready to collect since {left}."
    return {
        State.HELD: f"Paid for. It is roasted on {roast}.",
        State.RELEASED: f"With the roastery, for the roast of {roast}.",
        State.PACKED: "Packed, and about to leave.",
        State.SHIPPED: f"Left on {left}{carrier}, for {parcel.address}.",
        State.DELIVERED: f"Delivered to {parcel.address}. It left on {left}{carrier}.",
        State.RETURNED: f"Came back to us from {parcel.address}.",
        State.CANCELED: "Canceled, since its payment went back.",
    }[State(parcel.state)]
