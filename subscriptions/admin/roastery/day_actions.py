"""The buttons that act on a roast day's parcels, and the list of all of its page's buttons."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from unfold.widgets import UnfoldAdminSelectWidget as Select
from unfold.widgets import UnfoldAdminTextInputWidget as TextInput

from billing.ops import clock
from billing.ops.admin.actions import Action, ReasonForm, Result, done, refused, unchanged
from billing.ops.admin.columns import page_url
from billing.ops.audit import Actor
from billing.ops.files.tables import TableError
from billing.ops.models import Shop
from fulfillment.models import RoastDay, Shipment, Task
from fulfillment.parcels import amending
from fulfillment.roasting import roast_days
from fulfillment.shipping import bulk_work, label_import, order_export
from subscriptions.admin.roastery.sheet_actions import (
    ADD_EXTRA,
    ASSIGN,
    PLAN,
    REMOVE_EXTRA,
    OnceForm,
    coffee_field,
    once,
    roast_field,
)
from subscriptions.models import Product, Roast
from subscriptions.staff.roastery import choices

HANDLE = "fulfillment.change_shipment"


def _begun(
    key: str, kind: Task.Kind, parcels: QuerySet[Shipment], actor: Actor, **terms: Any
) -> Result:
    def begin() -> str:
        chosen = list(parcels.values_list("pk", flat=True))
        return page_url(bulk_work.begin(kind, chosen, actor, **terms)) if chosen else ""

    url = once(key, begin)
    return done("A worker is on it.", then=url) if url else unchanged("No parcel is concerned.")


class ShortForm(OnceForm, ReasonForm):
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
    coffee = coffee_field("The coffee that is short", required=False, empty_label="Every parcel")


def _short_of(
    day: RoastDay, coffee: Product | None, roast: Roast | None, most: int | None
) -> QuerySet[Shipment]:
    parcels = day.shipments.filter(state__in=Shipment.UNPACKED)
    if coffee:
        lines = amending.holding(
            list(coffee.variants.values_list("sku", flat=True)), str(roast or "")
        )
        parcels = parcels.filter(problem="", pk__in=lines.values("shipment"))
    return parcels.order_by("-id")[:most]


def _substitute(
    day: RoastDay,
    actor: Actor,
    key: str,
    substitute: Product,
    new_roast: Roast | None,
    reason: str,
    **short: Any,
) -> Result:
    try:
        skus = choices.same_sizes(short["coffee"], substitute)
    except ValidationError as error:
        return refused(f"{' '.join(error.messages)} Nothing was changed.")
    roasts = {"roast": str(short["roast"] or ""), "new_roast": str(new_roast or "")}
    terms = {"day_id": day.pk, "skus": skus, "name": substitute.name, "reason": reason, **roasts}
    return _begun(key, Task.Kind.SUBSTITUTE, _short_of(day, **short), actor, day=day, **terms)


def _postpone(day: RoastDay, actor: Actor, key: str, reason: str, **short: Any) -> Result:
    later = roast_days.day_after(Shop.load(), day)
    terms = {"day_id": day.pk, "to_id": later.pk, "reason": reason}
    return _begun(key, Task.Kind.POSTPONE, _short_of(day, **short), actor, day=day, **terms)


def _pack(day: RoastDay, actor: Actor, key: str) -> Result:
    released = day.shipments.filter(state=Shipment.State.RELEASED).order_by("id")
    return _begun(key, Task.Kind.PACK, released, actor, day=day)


class ExportForm(OnceForm):
    layout = forms.ChoiceField(
        label="For",
        choices=[(name, x.title) for name, x in order_export.LAYOUTS.items()],
        widget=Select,
    )
    which = forms.ChoiceField(
        choices=[("new", "Those not exported before"), ("all", "All that are still to ship")],
        widget=Select,
    )


def _export(day: RoastDay, actor: Actor, key: str, layout: str, which: str) -> Result:
    parcels = order_export.needing_labels().filter(roast_day=day)
    if which == "new":
        parcels = parcels.filter(exported_at=None)
    return _begun(key, Task.Kind.EXPORT, parcels, actor, day=day, layout=layout)


class TrackingForm(forms.Form):
    file = forms.FileField(widget=forms.FileInput({"accept": ".csv,.xlsx,.txt"}))

    def clean_file(self) -> tuple[dict[str, str], list[label_import.Label]]:
        upload: UploadedFile[bytes] = self.cleaned_data["file"]
        try:
            return label_import.read(upload.read(label_import.MOST_BYTES + 1))
        except TableError as error:
            raise ValidationError(str(error)) from None


def _import(
    day: RoastDay, actor: Actor, file: tuple[dict[str, str], list[label_import.Label]]
) -> Result:
    columns, rows = file
    task = bulk_work.begin(Task.Kind.TRACKING, rows, actor, day=day, columns=columns)
    return done("A worker is on it.", then=page_url(task))


def _has(*states: str) -> Any:
    return lambda day: day.pk and day.shipments.filter(state__in=states).exists()


def _short_roast(day: RoastDay) -> bool:
    return day.cutoff_at <= clock.now() and bool(_has(*Shipment.UNPACKED)(day))


SUBSTITUTE = Action(
    name="substitute",
    label="Substitute",
    explanation="Puts another coffee in the parcels that are not packed yet, at no extra charge. "
    "Each customer gets one email.",
    run=_substitute,
    offered=_short_roast,
    form=SubstituteForm,
    permission=PLAN,
)
POSTPONE = Action(
    name="postpone",
    label="Postpone",
    explanation="Moves parcels that are not packed yet to the next roast day. Each customer gets "
    "one email.",
    run=_postpone,
    offered=_short_roast,
    form=PostponeForm,
    permission=PLAN,
)
PACK = Action(
    name="pack",
    label="Mark all packed",
    explanation="Every released parcel of this day. Those that are held stay as they are.",
    run=_pack,
    offered=_has(Shipment.State.RELEASED),
    form=OnceForm,
    permission=HANDLE,
)
EXPORT = Action(
    name="export",
    label="Export orders",
    explanation="A file of this day's released parcels, for buying their labels.",
    run=_export,
    offered=_has(*Shipment.READY),
    form=ExportForm,
    permission=HANDLE,
    submit="Make the file",
)
IMPORT = Action(
    name="import",
    label="Import tracking",
    explanation="Pirate Ship's or ShipStation's export of shipments, as CSV or xlsx. Its parcels "
    "are marked shipped, and each customer is emailed once.",
    run=_import,
    offered=_has(*Shipment.READY, Shipment.State.SHIPPED),
    form=TrackingForm,
    permission=HANDLE,
    submit="Import",
)
ACTIONS = {
    a.name: a for a in (ASSIGN, ADD_EXTRA, REMOVE_EXTRA, SUBSTITUTE, POSTPONE, PACK, EXPORT, IMPORT)
}
