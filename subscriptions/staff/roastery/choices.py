"""Naming the coffee that goes in the place of another, or of a roaster's-choice plan."""

from django.core.exceptions import ValidationError
from django.db import transaction

from billing.ops import audit
from billing.ops.audit import Actor
from fulfillment.models import Assignment, RoastDay, Shipment, ShipmentLine
from fulfillment.roasting import roast_days
from subscriptions.models import Product


def same_sizes(product: Product, other: Product) -> dict[str, str]:
    """Map each of a product's SKUs to the other's of the same size."""
    theirs = dict(other.variants.values_list("grams", "sku"))
    sizes = list(product.variants.all())
    if missing := [size.size for size in sizes if size.grams not in theirs]:
        raise ValidationError(
            f"{other} does not come in {', '.join(missing)}. Add that size to it."
        )
    return {size.sku: theirs[size.grams] for size in sizes}


@transaction.atomic
def assign(day: RoastDay, coffees: dict[tuple[Product, str], Product | None], actor: Actor) -> None:
    """Name a day's coffee for each plan and roast. Parcels that are packed keep what they have."""
    RoastDay.objects.select_for_update(no_key=True).get(pk=day.pk)
    day.assignments.all().delete()
    Assignment.objects.bulk_create(
        Assignment(roast_day=day, sku=sku, roast=roast, packed_sku=packed, packed_name=coffee.name)
        for (plan, roast), coffee in coffees.items()
        if coffee
        for sku, packed in same_sizes(plan, coffee).items()
    )
    roast_days.name_choices(
        ShipmentLine.objects.filter(shipment__roast_day=day, shipment__state__in=Shipment.UNPACKED)
    )
    chosen = sorted({str(coffee) for coffee in coffees.values() if coffee})
    audit.record(actor, "coffees_assigned", day, coffees=", ".join(chosen))
