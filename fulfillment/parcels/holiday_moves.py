"""Moving parcels off a roast day that has become a holiday.

A worker does it, so a parcel that gets there later, as when it stops being kept back, moves too.
"""

from django.db.models import Exists, OuterRef, QuerySet

from billing.ops.audit import SYSTEM
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Chore
from billing.ops.models import Shop
from fulfillment.models import Holiday, RoastDay
from fulfillment.parcels import amending, release
from fulfillment.roasting import roast_days

BATCH_SIZE = 200


def due() -> QuerySet[RoastDay]:
    waiting = release.unchecked().filter(roast_day=OuterRef("pk"))
    closed = RoastDay.objects.filter(on__in=Holiday.objects.values("on"))
    return closed.filter(Exists(waiting)).order_by("on")


def move_batch(roast_day_id: int) -> None:
    """Move some of a holiday's parcels to the next roast day. It stays due until all are moved."""
    day = RoastDay.objects.get(pk=roast_day_id)
    if Holiday.objects.filter(on=day.on).exists():
        later = roast_days.day_after(Shop.load(), day)
        waiting = release.unchecked().filter(roast_day=day).order_by("id")
        for pk in waiting.values_list("pk", flat=True)[:BATCH_SIZE]:
            amending.postpone(
                shipment_id=pk,
                day_id=day.pk,
                to_id=later.pk,
                actor=SYSTEM,
                reason="Its roast day is a holiday.",
                for_holiday=True,
            )
    leases.start_afresh(day)


MOVE = Chore("holiday_move", due, move_batch)
