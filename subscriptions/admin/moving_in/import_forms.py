"""What the owner tells us about a file: its columns, its products and its order of dates."""

from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminSelectWidget as Select

from subscriptions.imports import layouts
from subscriptions.models import Grind, Import, Roast, Variant

ORDERS = [("", "As the file shows"), ("mdy", "Month first"), ("dmy", "Day first")]


class UploadForm(forms.Form):
    file = forms.FileField(label="Subscribers, as CSV or xlsx")
    card_map = forms.FileField(label="Stripe's file of copied cards (optional)", required=False)

    def clean(self) -> None:
        for name, upload in list(self.cleaned_data.items()):
            if upload and upload.size > layouts.MOST_BYTES:
                self.add_error(
                    name, f"The file is over {layouts.MOST_BYTES // 10**6} MB. Split it."
                )


def _select(label: str, choices: list[tuple[str, str]], initial: str) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label, choices=choices, initial=initial, required=False, widget=Select
    )


class MappingForm(forms.Form):
    def __init__(self, upload: Import, typed: Any = None) -> None:
        super().__init__(typed)
        report, options = upload.report, upload.options
        self.guessed, mapped = report["columns"], options.get("products", {})
        self.chosen = options.get("columns", {})
        self.names = list(dict.fromkeys([*mapped, *report["unknown"]]))
        self.fields["date_order"] = _select(
            "Dates such as 03/04/2027", ORDERS, options.get("date_order", "")
        )
        headers = [("", "Not in the file"), *((name, name) for name in report["header"] if name)]
        for name in layouts.OWN | layouts.OTHERS:
            self.fields[f"column-{name}"] = _select(name, headers, self.guessed.get(name, ""))
        sizes = Variant.objects.select_related("product").order_by("product", "grams")
        choices = {
            "Product": [("", "Choose…"), *((size.sku, str(size)) for size in sizes)],
            "Roast": [("", "Its first"), *((x.name, x.name) for x in Roast.objects.all())],
            "Grind": [("", "No grind"), *((x.name, x.name) for x in Grind.objects.all())],
        }
        for n, name in enumerate(self.names):
            for (label, offered), initial in zip(
                choices.items(), mapped.get(name, [""] * 3), strict=True
            ):
                self.fields[f"{label}-{n}".lower()] = _select(label, offered, initial)

    @property
    def columns(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("column-")]

    @property
    def products(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            (name, [self[f"{part}-{n}"] for part in ("product", "roast", "grind")])
            for n, name in enumerate(self.names)
        ]

    def options(self) -> dict[str, Any]:
        typed = self.cleaned_data
        columns = {field.name.removeprefix("column-"): typed[field.name] for field in self.columns}
        products = {name: [typed[field.name] for field in fields] for name, fields in self.products}
        return {
            "columns": self.chosen | {k: v for k, v in columns.items() if v != self.guessed.get(k)},
            "products": {name: ours for name, ours in products.items() if ours[0]},
            "date_order": typed["date_order"],
        }
