"""What billing's news means for a parcel. These run inside billing's transaction."""

from django.dispatch import receiver

from billing import signals
from billing.models import Refund
from fulfillment.parcels import owing, refunding


@receiver(signals.refund_changed)
def refund_changed(refund: Refund, **_: object) -> None:
    refunding.follow(refund)


@receiver(signals.refund_abandoned)
def refund_abandoned(refund: Refund, **_: object) -> None:
    owing.after_abandoning(refund)
