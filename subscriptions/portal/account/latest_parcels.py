"""A subscription's latest parcels, each under a heading that says where it is."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Q

from billing.ops import clock
from fulfillment.models import Shipment
from subscriptions.lifecycle.customer_view import Outlook, PaidBox

# Of those that have left the roastery, and of those that have not.
MOST_SHOWN = 3
SHOWN_FOR = timedelta(days=7)


@dataclass
class Group:
    sent: list[Shipment] = field(default_factory=list)
    coming: list[PaidBox] = field(default_factory=list)


def by_heading(view: Outlook) -> dict[str, Group]:
    """Group the parcels that are coming, wait to be collected, or have moved in the last week."""
    since = clock.now() - SHOWN_FOR
    waiting = Q(pickup=True, state=Shipment.State.SHIPPED)
    recent = Shipment.objects.filter(
        waiting | Q(shipped_at__gte=since) | Q(delivered_at__gte=since),
        reference=view.subscription.public_id,
    )
    groups: dict[str, Group] = {}
    for parcel in recent.order_by("-shipped_at")[:MOST_SHOWN]:
        groups.setdefault(_heading_of_sent(parcel), Group()).sent.append(parcel)
    for box in view.paid_boxes[-MOST_SHOWN:]:
        groups.setdefault(_heading_of_coming(box), Group()).coming.append(box)
    return groups


def _heading_of_sent(parcel: Shipment) -> str:
    if parcel.state == Shipment.State.RETURNED:
        return "Not collected" if parcel.pickup and not parcel.delivered_at else "Came back to us"
    if parcel.state == Shipment.State.DELIVERED:
        return "Collected" if parcel.pickup else "Delivered"
    return "Ready to collect" if parcel.pickup else "On its way"


def _heading_of_coming(box: PaidBox) -> str:
    if box.kept_back:
        return "Kept back"
    return "Not yet ready to collect" if box.pickup else "On its way"
