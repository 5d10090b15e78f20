from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from django.contrib import admin
from django.db import connection
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from billing.ops.models import AuditEntry, Shop
from billing.ops.web.middleware import shop_of

# Each span's first and last day, counted from today.
PAST = {
    "today": ("Today", (0, 0)),
    "yesterday": ("Yesterday", (-1, -1)),
    "week": ("Last 7 days", (-6, 0)),
    "month": ("Last 30 days", (-29, 0)),
}


# A choice's label, and its rows: those that meet a condition, which may depend on the shop.
Choice = tuple[str, Q | Callable[[Shop], Q]]


def one_of(name: str, parameter: str, /, **choices: Choice) -> type[admin.SimpleListFilter]:
    """A list's filter that offers these choices, each under its value in the address."""

    class Filter(admin.SimpleListFilter):
        title, parameter_name = name, parameter

        def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
            return [(value, label) for value, (label, _) in choices.items()]

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            _, where = choices.get(self.value() or "", ("", Q()))
            return queryset.filter(where if isinstance(where, Q) else where(shop_of(request)))

    return Filter


def by_day(field: str, name: str) -> type[admin.SimpleListFilter]:
    """A filter for the last few days. Django's own reads the machine's clock, not the shop's."""

    def within(days: tuple[int, int], shop: Shop) -> Q:
        bounds = [shop.today() + timedelta(days=n) for n in (days[0], days[1] + 1)]
        first, after = bounds if field.endswith("on") else map(shop.start_of, bounds)
        return Q(**{f"{field}__gte": first, f"{field}__lt": after})

    spans = {key: (label, partial(within, days)) for key, (label, days) in PAST.items()}
    return one_of(name, "when", **spans)


SET_ASIDE = one_of("trouble", "trouble", set_aside=("Set aside", Q(set_aside_at__isnull=False)))


class IndexedValues(admin.AllValuesFieldListFilter):
    """Finds a column's few values by hopping along its index, where DISTINCT reads every row."""

    def __init__(self, field: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(field, *args, **kwargs)
        table, column = field.model._meta.db_table, field.column
        with connection.cursor() as cursor:
            cursor.execute(
                f"WITH RECURSIVE hop (value) AS (SELECT min({column}) FROM {table} UNION ALL "
                f"SELECT (SELECT min({column}) FROM {table} WHERE {column} > value) "
                "FROM hop WHERE value IS NOT NULL) SELECT value FROM hop WHERE value IS NOT NULL"
            )
            self.lookup_choices: Any = [value for (value,) in cursor.fetchall()]


class InWords(admin.AllValuesFieldListFilter):
    """Shows stored values, such as needs_response, as words."""

    def choices(self, changelist: Any) -> Iterator[Any]:
        for choice in super().choices(changelist):
            yield {**choice, "display": AuditEntry.in_words(str(choice["display"]))}


class IndexedInWords(InWords, IndexedValues):
    pass
