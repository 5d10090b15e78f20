"""Filters that every template has, with no `load`."""

from datetime import date, datetime

from django import template

from billing.ops.days import in_full

register = template.Library()


@register.filter(expects_localtime=True)
def day(value: date | None) -> str:
    """A date, or the day of an instant, in full."""
    return in_full(value.date() if isinstance(value, datetime) else value) if value else ""
