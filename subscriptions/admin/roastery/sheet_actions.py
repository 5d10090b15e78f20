"""The buttons that decide what a roast day roasts: its roaster's choices, and wholesale."""

from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from unfold.widgets import UnfoldAdminSelectWidget as Select
from unfold.widgets import UnfoldAdminTextInputWidget as TextInput

from billing.ops import audit, ids
from billing.ops.admin.actions import Action, Result, done, refused
from billing.ops.audit import Actor
from billing.ops.web import request_keys
from fulfillment.models import RoastDay
from subscriptions.models import ExtraRoast, Product, Roast
from subscriptions.staff.roastery import choices

PLAN = "fulfillment.plan_roasts"


def coffee_field(label: str, **options: Any) -> "forms.ModelChoiceField[Product]":
    coffees = Product.objects.filter(kind=Product.Kind.COFFEE)
    return forms.ModelChoiceField(coffees, label=label, widget=Select, **options)


def roast_field(label: str, empty: str) -> "forms.ModelChoiceField[Roast]":
    return forms.ModelChoiceField(
        Roast.objects.all(), label=label, required=False, empty_label=empty, widget=Select
    )


class OnceForm(forms.Form):
    """Carries a key, for an action that a second click would do a second time."""

    key = forms.CharField(widget=forms.HiddenInput, max_length=40, initial=lambda: ids.token(24))


def once(key: str, action: Any) -> Any:
    return request_keys.once(scope="roastery", key=key, contents="", action=action)[0]


def _plans() -> dict[str, tuple[Product, str]]:
    plans = Product.objects.filter(kind=Product.Kind.PLAN).prefetch_related("roasts")
    return {
        f"plan_{plan.pk}_{n}": (plan, roast)
        for plan in plans
        for n, roast in [(r.pk, r.name) for r in plan.roasts.all()] or [(0, "")]
    }


class AssignForm(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, (plan, roast) in _plans().items():
            label = f"{plan}, {roast}" if roast else str(plan)
            self.fields[name] = coffee_field(label, required=False, empty_label="Not chosen yet")


def _assigned(day: RoastDay) -> dict[str, object]:
    chosen = {(a.sku, a.roast): a.packed_sku for a in day.assignments.all()} if day.pk else {}
    coffees = dict(Product.objects.values_list("variants__sku", "pk"))
    return {
        name: coffees.get(chosen[size.sku, roast])
        for name, (plan, roast) in _plans().items()
        for size in plan.variants.all()
        if (size.sku, roast) in chosen
    }


def _assign(day: RoastDay, actor: Actor, **chosen: Product | None) -> Result:
    try:
        choices.assign(day, {key: chosen.get(name) for name, key in _plans().items()}, actor)
    except ValidationError as error:
        return refused(f"{' '.join(error.messages)} Nothing was assigned.")
    return done("The sheets and slips now name these coffees.")


class ExtraForm(OnceForm):
    coffee = coffee_field("Coffee")
    roast = roast_field("Roast", "Any")
    kilograms = forms.DecimalField(
        label="Roasted weight, in kg",
        min_value=Decimal("0.01"),
        max_value=100_000,
        decimal_places=2,
        widget=TextInput({"inputmode": "decimal"}),
    )
    note = forms.CharField(label="For", max_length=80, required=False, widget=TextInput)


def _add_extra(day: RoastDay, actor: Actor, key: str, kilograms: Decimal, **typed: Any) -> Result:
    def add() -> None:
        extra = ExtraRoast.objects.create(roast_day=day, grams=int(kilograms * 1000), **typed)
        audit.record(actor, "extra_added", day, extra=str(extra))

    once(key, add)
    return done("It is on the roast sheet.")


class RemoveExtraForm(forms.Form):
    extra = forms.IntegerField(widget=forms.HiddenInput)


def _remove_extra(day: RoastDay, actor: Actor, extra: int) -> Result:
    for row in ExtraRoast.objects.filter(roast_day=day, pk=extra):
        audit.record(actor, "extra_removed", day, extra=str(row))
        row.delete()
    return done("It is off the roast sheet.")


ASSIGN = Action(
    name="assign",
    label="Assign coffees",
    explanation="What goes into the roaster's-choice bags on this day.",
    run=_assign,
    offered=lambda day: Product.objects.filter(kind=Product.Kind.PLAN).exists(),
    form=AssignForm,
    seen=_assigned,
    permission=PLAN,
)
ADD_EXTRA = Action(
    name="add-extra",
    label="Add wholesale",
    explanation="Adds a wholesale or one-off quantity to the roast sheet.",
    run=_add_extra,
    form=ExtraForm,
    permission=PLAN,
)
REMOVE_EXTRA = Action(
    name="remove-extra",
    label="Remove",
    explanation="",
    run=_remove_extra,
    offered=lambda day: False,  # each row has its own button
    form=RemoveExtraForm,
    permission=PLAN,
)
