from typing import Any

from django.contrib import admin
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpRequest

from billing import money
from billing.admin.amounts import PricedInline
from billing.admin.invoices import percent
from billing.ops.admin.columns import Column, lines
from billing.ops.admin.forms import UniqueForm
from billing.ops.admin.pages import Page
from billing.ops.web.middleware import shop_of
from subscriptions.models import ShippingMethod, ShippingZone, TaxRate


class MethodInline(PricedInline):
    model = ShippingMethod
    fields = ["name", "price", "free_from", "pickup", "offered"]
    prices = {"price": {}, "free_from": {}}


def _offer(method: ShippingMethod, currency: str) -> str:
    price = money.show(method.price, currency) if method.price else "free"
    if method.price and method.free_from is not None:
        price += f", free from {money.show(method.free_from, currency)}"
    return f"{method.name}: {price}"


@admin.register(ShippingZone)
class ShippingZoneAdmin(Page):
    introduction = (
        "Buyers can order only to an address in a zone. "
        "A new shipping price applies to every renewal from then on."
    )
    inlines = [MethodInline]
    search_fields = ["name", "methods__name"]
    queryset = ShippingZone.objects.prefetch_related("methods")

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        currency = shop_of(request).currency
        return [
            "name",
            Column("countries", lambda zone: ", ".join(zone.countries)),
            Column("regions", lambda zone: ", ".join(zone.regions) or "All"),
            Column(
                "methods on offer",
                lambda zone: lines(_offer(x, currency) for x in zone.methods.all() if x.offered),
            ),
        ]


class TaxRateForm(UniqueForm):
    unique_field = "country"

    class Meta:
        help_texts = {"country": "A two-letter code, such as US or GB."}
        error_messages = {
            NON_FIELD_ERRORS: {
                "unique_together": "There is already a rate for this place and tax class."
            }
        }


@admin.register(TaxRate)
class TaxRateAdmin(Page):
    introduction = (
        "One rate applies to an item: one for its tax class before one for any class, "
        "and then the narrowest place. With no rate, no tax is charged."
    )
    form = TaxRateForm
    list_display = [
        Column("place", lambda rate: rate.jurisdiction, order="country"),
        "name",
        Column("tax class", lambda rate: rate.get_tax_class_display() or "Any", order="tax_class"),
        Column("rate", lambda rate: percent(rate.percent), order="percent"),
        Column("included in prices", "included"),
        Column("on shipping", "on_shipping"),
    ]
    list_filter = ["country", "tax_class"]
    search_fields = ["name", "country__iexact", "region__iexact", "postcode__istartswith"]
    search_help_text = "Name, country, region or postcode"
