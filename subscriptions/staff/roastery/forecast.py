"""The green coffee that the coming weeks need, from what is paid for and the real schedules."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from fractions import Fraction

from django.db.models import Case, Func, IntegerField, OuterRef, Subquery, Sum, When

from billing.ops.models import Shop
from fulfillment.models import Assignment, Shipment
from fulfillment.roasting import roast_plan
from fulfillment.roasting.roast_days import RoastCalendar
from fulfillment.roasting.roast_plan import Want
from subscriptions.lifecycle import customer_view, cycles
from subscriptions.models import ExtraRoast, Item
from subscriptions.schedule import Interval, Schedule
from subscriptions.staff.roastery import sheets

WEEKS = 8
SCHEDULE = ["renews_on", "anchor_on", "interval_count", "interval_unit", "skipped_on"]


def weeks(shop: Shop) -> list[date]:
    """The first day of each, from today."""
    return [shop.today() + timedelta(weeks=n) for n in range(WEEKS)]


def green_by_week(shop: Shop) -> dict[str, list[Fraction]]:
    """For each green coffee, its grams in each week."""
    today, recipes = shop.today(), sheets.Recipes()
    until = today + timedelta(weeks=WEEKS)
    wants: list[list[Want]] = [[] for _ in range(WEEKS)]
    for day, want in (*_paid_for(today, until, recipes), *_scheduled(shop, until, recipes)):
        wants[(day - today).days // 7].append(want)
    needs: dict[str, list[Fraction]] = defaultdict(lambda: [Fraction()] * WEEKS)
    for week, wanted in enumerate(wants):
        for batch in roast_plan.batches(wanted):
            needs[batch.green.name][week] += batch.raw
    return dict(sorted(needs.items()))


def _paid_for(today: date, until: date, recipes: sheets.Recipes) -> Iterator[tuple[date, Want]]:
    lines = sheets.lines_to_fill().filter(
        shipment__state__in=Shipment.UNPACKED,
        shipment__roast_day__on__gte=today,
        shipment__roast_day__on__lt=until,
    )
    for day in set(lines.order_by().values_list("shipment__roast_day__on", flat=True).distinct()):
        bags = sheets.bags(lines.filter(shipment__roast_day__on=day))
        yield from ((day, want) for want in recipes.wants(bags))
    extras = ExtraRoast.objects.filter(roast_day__on__gte=today, roast_day__on__lt=until)
    for day in set(extras.values_list("roast_day__on", flat=True)):
        yield from ((day, want) for want in recipes.extras(extras.filter(roast_day__on=day)))


def _scheduled(shop: Shop, until: date, recipes: sheets.Recipes) -> Iterator[tuple[date, Want]]:
    calendar, today = RoastCalendar.load(shop), shop.today()
    soonest = cycles.soonest_renewal(shop)
    chosen = Assignment.objects.filter(roast_day__on__gte=today)
    choices = {
        tuple(key): sku
        for *key, sku in chosen.values_list("roast_day__on", "sku", "roast", "packed_sku")
    }
    roast_on: dict[date, date] = {}
    bags: dict[tuple[date, str, str], int] = defaultdict(int)
    items = Item.objects.filter(
        subscription__state__in=["active", "past_due", "canceled_pending"],
        subscription__hold="",
        subscription__renews_on__lt=until,
    )
    owed = Shipment.objects.owed().filter(reference=OuterRef("subscription__public_id")).order_by()
    left = Case(
        When(
            subscription__state="canceled_pending",
            then=Subquery(owed.annotate(n=Func("pk", function="COUNT")).values("n")),
        ),
        When(once=True, then=1),
        default=7 * WEEKS,
        output_field=IntegerField(),
    )
    columns = [
        *(f"subscription__{name}" for name in SCHEDULE),
        "left",
        "variant__sku",
        "variant__grams",
        "roast__name",
    ]
    groups = items.annotate(left=left).order_by().values_list(*columns).annotate(Sum("quantity"))
    for day, anchor, count, unit, skipped, boxes, sku, grams, roast, quantity in groups.iterator():
        schedule, taken = Schedule(anchor, Interval(count, unit), frozenset(skipped)), None
        while day < until and boxes:
            if day not in roast_on:
                roast_on[day] = customer_view.roast_for(shop, calendar, day).on
            if taken != roast_on[day] < until:
                bags[roast_on[day], sku, roast or ""] += grams * quantity
                boxes -= 1
            taken = roast_on[day]
            day = schedule.on_or_after(soonest) if day < today else schedule.after(day)
    for (day, sku, roast), grams in bags.items():
        product = recipes.by_sku.get(choices.get((day, sku, roast), ""), recipes.by_sku[sku])
        if not product.in_stock and product.substitute_id:
            product = recipes.products[product.substitute_id]
        if product.in_stock and product.is_coffee:
            yield day, Want(recipes.of(product), roast, grams)
