"""The buttons for a roast that came out short: another coffee, or a later day."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from unfold.widgets import UnfoldAdminTextInputWidget as TextInput

from billing.ops import clock
from billing.ops.admin.actions import Action, ReasonForm, Result
from billing.ops.audit import Actor
from billing.ops.days import in_full
from billing.ops.models import Shop
from fulfillment.admin.previews import counted
from fulfillment.models import RoastDay, Shipment, ShipmentLine, Task
from fulfillment.parcels import amending
from fulfillment.roasting import roast_days
from subscriptions.admin.roastery.drafting import drafted, ids_of, if_any
from subscriptions.admin.roastery.sheet_actions import PLAN, PULLS, coffee_field, roast_field
from subscriptions.models import Product, Roast
from subscriptions.staff.roastery import choices

SKIPS = "A renewal that would share the new roast day is skipped, and not charged."


class ShortForm(ReasonForm):
    coffee = coffee_field("The coffee that is short")
    roast = roast_field("In which roast", "Every roast")
    most = forms.IntegerField(
        label="How many parcels",
        min_value=1,
        max_value=10**6,
        required=False,
        help_text="Those that were paid for last. Leave it empty for all.",
        widget=TextInput({"inputmode": "numeric"}),
    )
    field_order = ["coffee", "roast", "most", "substitute", "new_roast", "reason"]


class SubstituteForm(ShortForm):
    substitute = coffee_field("Send instead")
    new_roast = roast_field("In this roast", "The same")

    def clean(self) -> None:
        typed = self.cleaned_data
        if not self.errors and typed["coffee"] == typed["substitute"]:
            self.add_error("substitute", "Choose another coffee.")


class PostponeForm(ShortForm):
    coffee = coffee_field("The coffee that is short", required=False, empty_label="Every coffee")


def _short_lines(coffee: Product | None, roast: Roast | None) -> QuerySet[ShipmentLine]:
    if coffee:
        skus = list(coffee.variants.values_list("sku", flat=True))
        return amending.holding(skus, str(roast or ""))
    return ShipmentLine.objects.filter(roast=str(roast)) if roast else ShipmentLine.objects.all()


def _chosen(
    day: RoastDay, lines: QuerySet[ShipmentLine], most: int | None
) -> tuple[list[int], list[str]]:
    """Choose the day's parcels that have these lines. Also returns sentences on those left out."""
    parcels = Shipment.objects.filter(roast_day=day, pk__in=lines.values("shipment"))
    left_out = [
        *if_any("Packed, and left out", parcels.filter(state=Shipment.State.PACKED)),
        *if_any("Kept back, and left out", parcels.kept_back()),
    ]
    return ids_of(parcels.to_fill().order_by("-id")[:most]), left_out


def _pulls(ids: list[int]) -> list[str]:
    return if_any(PULLS, Shipment.objects.filter(pk__in=ids).exclude(exported_at=None))


def _named(coffee: Product | None, roast: Roast | None) -> str:
    return f"{coffee or 'any coffee'} in {f'{roast} roast' if roast else 'any roast'}"


def _require_roasts(substitute: Product, wanted: set[str], *, is_typed: bool) -> bool:
    """Raise unless a coffee comes in these roasts. Returns whether it has a choice of roasts."""
    offered = [roast.name for roast in substitute.roasts.all()]
    if (missing := sorted(wanted - set(offered))) and (offered or is_typed):
        names = " or ".join(f"{name} roast" if name else "an unnamed roast" for name in missing)
        choice = " or ".join(offered) or "The same"
        words = f"{substitute} does not come in {names}. Choose {choice}."
        raise ValidationError({"new_roast": words})
    return bool(offered)


def _substitute(
    day: RoastDay,
    actor: Actor,
    coffee: Product,
    roast: Roast | None,
    most: int | None,
    substitute: Product,
    new_roast: Roast | None,
    reason: str,
) -> Result:
    try:
        skus = choices.same_sizes(coffee, substitute)
    except ValidationError as error:
        raise ValidationError({"substitute": error.messages}) from None
    lines = _short_lines(coffee, roast)
    ids, left_out = _chosen(day, lines, most)
    theirs = lines.filter(shipment__in=ids).values_list("roast", flat=True)
    wanted = {str(new_roast)} if new_roast else set(theirs)
    has_roasts = _require_roasts(substitute, wanted, is_typed=new_roast is not None)
    how = f" in {new_roast} roast" if new_roast else " in the same roast" * has_roasts
    does = [
        f"Replaces {_named(coffee, roast)} with {substitute}{how}, in {counted(len(ids))}.",
        "Each customer is emailed. Print their slips again.",
        *_pulls(ids),
    ]
    terms: dict[str, Any] = {
        "day_id": day.pk,
        "skus": skus,
        "name": substitute.name,
        "roast": str(roast or ""),
        "new_roast": str(new_roast or ""),
        "has_roasts": has_roasts,
        "reason": reason,
    }
    return drafted(Task.Kind.SUBSTITUTE, ids, actor, does=does, left_out=left_out, day=day, **terms)


def _postpone(
    day: RoastDay,
    actor: Actor,
    coffee: Product | None,
    roast: Roast | None,
    most: int | None,
    reason: str,
) -> Result:
    ids, left_out = _chosen(day, _short_lines(coffee, roast), most)
    later = roast_days.day_after(Shop.load(), day)
    does = [
        f"Moves {counted(len(ids))} with {_named(coffee, roast)} to {in_full(later.on)}.",
        "Each customer is emailed.",
        SKIPS,
        *_pulls(ids),
    ]
    terms: dict[str, Any] = {"day_id": day.pk, "to_id": later.pk, "reason": reason}
    return drafted(Task.Kind.POSTPONE, ids, actor, does=does, left_out=left_out, day=day, **terms)


def _is_offered(day: RoastDay) -> bool:
    parcels = Shipment.objects.to_fill().filter(roast_day__on=day.on)
    return day.cutoff_at <= clock.now() and parcels.exists()


SUBSTITUTE = Action(
    name="substitute",
    label="Substitute",
    explanation="Puts another coffee in the parcels that are not packed yet, at no extra charge. "
    "Each customer gets one email.",
    run=_substitute,
    offered=_is_offered,
    form=SubstituteForm,
    permission=PLAN,
    submit="See who is affected",
)
POSTPONE = Action(
    name="postpone",
    label="Postpone",
    explanation="Moves parcels that are not packed yet to the next roast day. Each customer gets "
    "one email.",
    run=_postpone,
    offered=_is_offered,
    form=PostponeForm,
    permission=PLAN,
    submit="See who is affected",
)
