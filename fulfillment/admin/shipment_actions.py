from django import forms
from unfold.widgets import UnfoldAdminTextInputWidget

from billing.ops import clock
from billing.ops.admin.actions import Action, ReasonForm, Result, done, refused, unchanged
from billing.ops.audit import Actor
from fulfillment import release, shipments
from fulfillment.models import Shipment

State = Shipment.State


class ShippedForm(forms.Form):
    carrier = forms.CharField(max_length=40, required=False, widget=UnfoldAdminTextInputWidget)
    tracking_number = forms.CharField(
        max_length=64, required=False, widget=UnfoldAdminTextInputWidget
    )


def _mark_shipped(shipment: Shipment, actor: Actor, carrier: str, tracking_number: str) -> Result:
    try:
        shipped = shipments.mark_shipped(
            shipment_id=shipment.pk, actor=actor, carrier=carrier, tracking_number=tracking_number
        )
    except shipments.NotReleasedError as error:
        return refused(str(error))
    if shipped:
        return done(f"{shipment} is marked shipped.")
    return unchanged(f"{shipment} had already shipped, so nothing was changed.")


def _kept_back(shipment: Shipment) -> bool:
    return shipment.state == State.HELD and bool(shipment.problem)


def _check_again(shipment: Shipment, actor: Actor) -> Result:
    if not _kept_back(shipment):
        return unchanged(f"{shipment} is not being kept back.")
    release.check_again(shipment_id=shipment.pk, actor=actor)
    return done(f"The payment for {shipment} will be read again in a moment.")


def _release_anyway(shipment: Shipment, actor: Actor, reason: str) -> Result:
    if release.release_anyway(shipment_id=shipment.pk, actor=actor, reason=reason):
        return done(f"{shipment} is released.")
    return unchanged(f"{shipment} is not held past its cut-off, so nothing was changed.")


MARK_SHIPPED = Action(
    name="ship",
    label="Mark shipped",
    explanation="Books the parcel's revenue. This can't be undone.",
    run=_mark_shipped,
    offered=lambda shipment: shipment.state == State.RELEASED,
    form=ShippedForm,
)
CHECK_AGAIN = Action(
    name="check",
    label="Check again",
    explanation="Reads the payment from Stripe again, and releases the parcel if it now passes.",
    run=_check_again,
    offered=_kept_back,
)
RELEASE_ANYWAY = Action(
    name="release",
    label="Release anyway",
    explanation="Lets the parcel go although its payment has not passed the check.",
    run=_release_anyway,
    offered=lambda row: row.state == State.HELD and row.roast_day.cutoff_at <= clock.now(),
    form=ReasonForm,
    permission="fulfillment.override_release",
    grave=True,
)
