from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from unfold.forms import PaginationInlineFormSet

from billing import money
from billing.admin.amounts import PricedInline
from billing.ops.admin.columns import Column, Tone, badge, lines, unbroken
from billing.ops.admin.forms import UniqueForm
from billing.ops.admin.pages import Page
from billing.ops.middleware import shop_of
from subscriptions.models import Cadence, Grind, Product, Roast, Variant

TONES: dict[str, Tone] = {"available": "good", "closed": "waiting", "sold_out": "bad"}


class SizeForm(UniqueForm):
    unique_field = "sku"

    def clean_shipping_grams(self) -> int:
        grams: int = self.cleaned_data["shipping_grams"]
        if grams < self.cleaned_data.get("grams", 0):
            raise forms.ValidationError("This can't be less than the net weight.")
        return grams


class SizeFormSet(PaginationInlineFormSet):
    def clean(self) -> None:
        # Each form is checked against the database, but not against the others.
        seen = set()
        for form in self.forms:
            sku = form.cleaned_data.get("sku", "").lower()
            if sku and not form.cleaned_data.get("DELETE"):
                if sku in seen:
                    form.add_error("sku", "This SKU is taken.")
                seen.add(sku)
        super().clean()


class SizeInline(PricedInline):
    model = Variant
    form = SizeForm
    formset = SizeFormSet
    fields = ["size", "sku", "price", "grams", "shipping_grams", "offered"]
    prices = ["price"]


class ProductForm(forms.ModelForm[Product]):
    def clean_substitute(self) -> Product | None:
        substitute: Product | None = self.cleaned_data["substitute"]
        if substitute == self.instance:
            raise forms.ValidationError("A product can't stand in for itself.")
        return substitute


@admin.register(Product)
class ProductAdmin(Page):
    form = ProductForm
    inlines = [SizeInline]
    fieldsets = [
        (None, {"fields": ["name", "kind", "origin", "tasting_notes", "description", "roasts"]}),
        ("Selling", {"fields": ["status", "substitute", "tax_class", "position"]}),
    ]
    list_filter = ["kind", "status"]
    search_fields = ["name", "origin", "variants__sku"]
    search_help_text = "Name, origin or SKU"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Product]:
        return Product.objects.prefetch_related("variants", "roasts")

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        currency = shop_of(request).currency

        def sizes(product: Product) -> str:
            offered = (size for size in product.variants.all() if size.offered)
            return lines(unbroken(f"{x.size}: {money.show(x.price, currency)}") for x in offered)

        return [
            "name",
            "kind",
            Column("status", _status, order="status"),
            Column("sizes on offer", sizes),
            Column("roasts", lambda product: ", ".join(map(str, product.roasts.all()))),
        ]


def _status(product: Product) -> str:
    return badge(product.get_status_display(), TONES.get(product.status, "quiet"))


@admin.register(Roast)
class RoastAdmin(Page):
    introduction = "Each product offers some of these."
    form = UniqueForm
    list_display = ["name", "position"]


@admin.register(Grind)
class GrindAdmin(Page):
    introduction = "Every coffee comes in each grind that is offered."
    form = UniqueForm
    list_display = ["name", Column("offered", "offered"), "position"]


class CadenceForm(UniqueForm):
    unique_field = "interval_count"


@admin.register(Cadence)
class CadenceAdmin(Page):
    introduction = "How often a buyer can choose to get a box. A change here moves no subscriber."
    form = CadenceForm
