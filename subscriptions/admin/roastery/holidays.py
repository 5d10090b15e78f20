"""The list of holidays. Saving one shows first who it affects."""

from datetime import date
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest

from billing.ops.admin.actions import staff
from billing.ops.admin.columns import Column, list_url
from billing.ops.admin.pages import Page
from billing.ops.days import in_full
from billing.ops.models import Shop
from billing.ops.web.middleware import shop_of
from fulfillment.admin import previews
from fulfillment.admin.calendar import coming
from fulfillment.admin.previews import Preview, counted
from fulfillment.models import Holiday, Shipment
from fulfillment.parcels import release
from fulfillment.roasting import roast_days
from subscriptions.admin.roastery.short_roasts import SKIPS
from subscriptions.staff.roastery import holidays


class HolidayForm(forms.ModelForm[Holiday]):
    def clean_on(self) -> date:
        day: date = self.cleaned_data["on"]
        return coming(day) if "on" in self.changed_data else day


def _preview(shop: Shop, day: date, reminded: int) -> Preview:
    later = in_full(roast_days.slot_after(shop, day).on)
    moving = release.unchecked().filter(roast_day__on=day).order_by("id")
    ids = list(moving.values_list("pk", flat=True))
    parcels = Shipment.objects.filter(roast_day__on=day)
    summary = [f"Moves {counted(len(ids))} to {later}.", "Each customer is emailed.", SKIPS]
    summary = summary if ids else []
    summary += [f"Moves wholesale to {later}: {extra}." for extra in holidays.wholesale_on(day)]
    if reminded:
        summary.append(
            f"Emails the new roast day to {counted(reminded, 'subscriber')} whose reminder of a "
            "renewal named this one."
        )
    if kept := parcels.kept_back().count():
        summary.append(f"Kept back, and moved only once cleared: {counted(kept)}.")
    if ready := parcels.ready().count():
        summary.append(
            f"Already released, and not moved: {counted(ready)}. Use Postpone on the day's page."
        )
    return Preview(summary=summary, shipment_ids=ids, submit="Save the holiday")


@admin.register(Holiday)
class HolidayAdmin(Page):
    introduction = (
        "Nothing is roasted on a holiday. Its parcels and wholesale move to the next roast day."
    )
    form = HolidayForm
    list_display = [Column("date", "on"), "name"]
    search_fields = ["name"]
    ordering = ["-on"]

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except previews.NotShownError as error:
            return previews.ask(request, "Holiday", error.preview, back=list_url(Holiday))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        shop = shop_of(request)
        reminded = holidays.reminded_of(shop, obj.on)
        preview = _preview(shop, obj.on, reminded.count())
        if preview.summary:
            previews.require_shown(preview, request.POST.get(previews.SHOWN, ""))
        obj.save()
        holidays.close(shop, obj.on, reminded, staff(request))
        if count := len(preview.shipment_ids):
            messages.info(request, f"A worker is moving {counted(count)} to the next roast day.")
