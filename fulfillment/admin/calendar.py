"""When the roastery roasts: its weekly days, and single days."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpRequest
from django.urls import reverse

from billing.ops import audit, clock
from billing.ops.admin.actions import Action, Result, done, unchanged
from billing.ops.admin.columns import Column, anchor, badge, list_url
from billing.ops.admin.pages import Page
from billing.ops.audit import Actor
from billing.ops.jobs import leases
from billing.ops.models import Shop
from fulfillment.models import Holiday, RoastDay, RoastWeekday, Shipment

FURTHEST_AHEAD = timedelta(days=730)


@admin.register(RoastWeekday)
class RoastWeekdayAdmin(Page):
    introduction = (
        "A paid box joins the first roast day whose cut-off has not passed. With none here, the "
        "shop roasts Monday to Friday. A change leaves alone the roast days that already exist."
    )
    list_display = ["weekday", "cutoff_days_before", Column("cut-off time", "cutoff_time")]


def coming(day: date) -> date:
    """Return a typed date, or raise a ValidationError if it is past or too far off."""
    today = Shop.load().today()
    if not today <= day <= today + FURTHEST_AHEAD:
        raise forms.ValidationError("Choose today, or a date within the next two years.")
    return day


class RoastDayForm(forms.ModelForm[RoastDay]):
    def clean_on(self) -> date:
        day = coming(self.cleaned_data["on"])
        if Holiday.objects.filter(on=day).exists():
            raise forms.ValidationError("This date is a holiday.")
        return day

    def clean_cutoff_at(self) -> datetime:
        cutoff_at: datetime = self.cleaned_data["cutoff_at"]
        if self.instance.pk and self.instance.cutoff_at <= clock.now():
            raise forms.ValidationError("The cut-off has passed, so it can no longer be changed.")
        if cutoff_at <= clock.now():
            raise forms.ValidationError("Choose a time that has not passed.")
        day = self.instance.on if self.instance.pk else self.cleaned_data.get("on")
        if day and cutoff_at > datetime.combine(day, time.max, Shop.load().zone):
            raise forms.ValidationError("The cut-off can't be after the roast day.")
        return cutoff_at


def _read_again(day: RoastDay, actor: Actor) -> Result:
    # Also while it is only backing off: parcels are waiting, and a release is safe to run twice.
    if not (day.last_error or day.set_aside_at):
        return unchanged(f"Nothing has gone wrong with {day}.")
    with transaction.atomic():
        leases.start_afresh(day)
        audit.record(actor, "tried_again", day)
    return done(f"The payments for {day} will be read again in a moment.")


def _state(day: RoastDay) -> str:
    if day.last_error or day.set_aside_at:
        return badge("Payments can't be read", "bad")
    return badge("Open", "good") if day.cutoff_at > clock.now() else badge("Closed", "quiet")


def _boxes(state: str) -> Column:
    def read(day: RoastDay) -> str:
        count = getattr(day, state)
        return anchor(list_url(Shipment, day=day.on, state__exact=state), count) if count else ""

    return Column(state, read, order=state)


STATES = [state for state in Shipment.State.values if state != Shipment.State.OWED]
DATE = Column("date", "on")
CUTOFF = Column("cut-off", "cutoff_at")
PROGRESS = [Column("state", _state), *map(_boxes, STATES)]


@admin.register(RoastDay)
class RoastDayAdmin(Page):
    introduction = "A weekly day appears here with its first box. Add one for an extra roast."
    form = RoastDayForm
    list_display = [
        DATE,
        CUTOFF,
        *PROGRESS,
        Column("page", lambda day: anchor(reverse("roast-day", args=[day.on]), "Open")),
    ]
    ordering = ["-on"]
    buttons = [
        Action(
            name="try-again",
            label="Try again",
            explanation="Reads this day's payments from Stripe now.",
            run=_read_again,
            offered=lambda day: day.last_error or day.set_aside_at,
        )
    ]
    queryset = RoastDay.objects.annotate(
        **{state: Count("shipments", Q(shipments__state=state)) for state in STATES}
    )

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        day = object_id.removeprefix("roastday-")
        return super().get_object(request, day, "on" if day != object_id else None)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return ["on", "cutoff_at"]
        cutoff = "cutoff_at" if self.has_change_permission(request, obj) else CUTOFF
        return [DATE, cutoff, *PROGRESS, *(["last_error"] if obj.last_error else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [DATE, CUTOFF, *PROGRESS, "last_error"] if obj else []

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # A form sent just too late gets its message from the field.
        frozen = obj is not None and request.method != "POST" and obj.cutoff_at <= clock.now()
        return not frozen and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        in_use = obj is not None and obj.shipments.exists()
        return not in_use and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        # The other columns are a worker's.
        obj.save(update_fields=["cutoff_at"] if change else None)
