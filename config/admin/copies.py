"""The page on which an owner declares that a copy is now the shop."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from unfold.widgets import UnfoldBooleanWidget

from billing.ops.admin.actions import OWNER_ONLY, ReasonForm, staff
from billing.ops.admin.views import render_page, require
from billing.ops.models.shop import this_site
from billing.ops.web.middleware import shop_of
from billing.safeguards import switches


class ConfirmForm(ReasonForm):
    stopped = forms.BooleanField(
        label="The other site is stopped for good",
        widget=UnfoldBooleanWidget,
        error_messages={"required": "Stop the other site first, then tick this."},
    )


def confirm_site(request: HttpRequest) -> HttpResponse:
    require(request, OWNER_ONLY)
    if not shop_of(request).is_copy:
        messages.info(request, "This site is the real shop, so there is nothing to confirm.")
        return redirect("admin:index")
    form = ConfirmForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        switches.confirm_site(actor=staff(request), reason=form.cleaned_data["reason"])
        messages.success(request, "This site is now the real shop.")
        return redirect("admin:index")
    context = {"title": "Confirm this site", "form": form, "here": this_site()}
    return render_page(request, "admin/confirm_site.html", context)
