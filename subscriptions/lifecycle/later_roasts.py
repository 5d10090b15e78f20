"""What a parcel's later roast day means for its subscription."""

from fulfillment.models import Shipment
from fulfillment.parcels import shipments
from subscriptions import planner
from subscriptions.lifecycle import renewals
from subscriptions.lifecycle.records import Records


def make_way_for(records: Records, parcel: Shipment) -> bool:
    """Pass over the renewals that would share a parcel's new roast day, and save.

    Returns whether one of them would have brought a box.
    """
    if not shipments.is_in_the_way(parcel):
        return False
    turn = next(planner.turns(records.facts().timing), None)
    renewals.make_way(records, parcel.day.cutoff_at)
    records.save()
    return turn is not None and turn.roast.on == parcel.day.on
