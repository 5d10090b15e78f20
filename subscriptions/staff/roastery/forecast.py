"""The green coffee that the coming weeks need, from what is paid for and what is planned."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from fractions import Fraction
from functools import cache
from itertools import takewhile
from typing import Any

from django.db.models import Func, OuterRef, Subquery, Sum

from billing.ops.models import Shop
from fulfillment.models import Assignment, Shipment
from fulfillment.roasting import roast_plan
from fulfillment.roasting.roast_plan import Want
from subscriptions import boxes, planner
from subscriptions.catalog import quotes
from subscriptions.lifecycle.records import calendar_of
from subscriptions.models import ExtraRoast, Item, Roast, Subscription, Variant
from subscriptions.planner import Kind, Timing
from subscriptions.staff.roastery import sheets

WEEKS = 8
# With its skips and its owed boxes, these fields decide when a subscription's boxes come.
TIMING = [
    "state",
    "renews_on",
    "ends_on",
    "anchor_on",
    "interval_count",
    "interval_unit",
    "term_boxes",
]


def weeks(shop: Shop) -> list[date]:
    """The first day of each week of the forecast, from today."""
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
    chosen = Assignment.objects.filter(roast_day__on__gte=shop.today())
    choices = {
        tuple(key): sku
        for *key, sku in chosen.values_list("roast_day__on", "sku", "roast", "packed_sku")
    }
    variants, roasts = Variant.objects.select_related("product").in_bulk(), Roast.objects.in_bulk()
    sold_out = quotes.sold_out(Item(variant=variant) for variant in variants.values())
    for (day, variant, roast), count in _bags(shop, until).items():
        wanted = Item(variant=variants[variant], roast=roasts.get(roast), quantity=1, unit_price=0)
        for item in boxes.fill([wanted], sold_out).items:
            sku, level = item.variant.sku, str(item.roast or "")
            product = recipes.by_sku.get(choices.get((day, sku, level), ""), recipes.by_sku[sku])
            if product.is_coffee:
                yield day, Want(recipes.of(product), level, item.variant.grams * count)


def _bags(shop: Shop, until: date) -> Counter[tuple[date, int, int]]:
    """Count the bags for each roast day, variant and roast. Like subscriptions are planned once."""
    calendar = calendar_of(shop)

    @cache
    def roast_days(owed: int, skipped: tuple[date, ...], *values: Any) -> list[date]:
        row = Subscription(skipped_on=skipped, **dict(zip(TIMING, values, strict=True)))
        terms: dict[str, Any] = {"renews": row.is_running, "term_boxes": row.term_boxes}
        timing = Timing(calendar=calendar, timetable=row.timetable(shop), owed=owed, **terms)
        turns = takewhile(lambda turn: turn.roast.on < until, planner.turns(timing))
        return [turn.roast.on for turn in turns if turn.kind is not Kind.SAME_ROAST_DAY]

    owed = Shipment.objects.owed().filter(reference=OuterRef("public_id")).order_by()
    count = Subquery(owed.annotate(n=Func("pk", function="COUNT")).values("n"))
    rows = (
        Subscription.objects.not_ended().filter(hold="", renews_on__lt=until).annotate(owed=count)
    )
    item = ["items__variant", "items__roast", "items__once"]
    groups = rows.values_list(*item, "owed", "skipped_on", *TIMING).annotate(Sum("items__quantity"))
    bags: Counter[tuple[date, int, int]] = Counter()
    for variant, roast, once, owed_boxes, skipped, *values, quantity in groups.iterator():
        for day in roast_days(owed_boxes, tuple(skipped), *values)[: 1 if once else None]:
            bags[day, variant, roast] += quantity
    return bags
