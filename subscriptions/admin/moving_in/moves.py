"""Groups of imported subscriptions: choosing one, its old ids, and taking it live."""

import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_safe
from unfold.widgets import (
    UnfoldAdminTextareaWidget,
    UnfoldAdminTextInputWidget,
    UnfoldBooleanWidget,
)

from billing.ops.admin.actions import TRY_AGAIN, Action, Result, done, staff, unchanged
from billing.ops.admin.columns import Column, badge, link, list_url, page_url
from billing.ops.admin.pages import WorkPage
from billing.ops.admin.panels import MOST_ROWS, Panel, Special, table, trouble
from billing.ops.admin.views import render_page
from billing.ops.audit import Actor
from billing.ops.files import spreadsheets
from billing.ops.models import Shop
from billing.ops.web.middleware import shop_of
from fulfillment.admin.refund_actions import choice
from subscriptions.imports import going_live
from subscriptions.models import Move


class GatherForm(forms.Form):
    names = forms.CharField(
        label="Only these emails or old ids",
        required=False,
        widget=UnfoldAdminTextareaWidget({"rows": 4}),
    )
    until = forms.DateField(
        label="Only those that renew by",
        required=False,
        widget=UnfoldAdminTextInputWidget({"type": "date"}),
    )
    most = forms.IntegerField(
        label="At most",
        min_value=1,
        max_value=10**7,
        required=False,
        help_text="Those that renew soonest. With all three left empty, it is everyone who waits.",
        widget=UnfoldAdminTextInputWidget({"inputmode": "numeric"}),
    )

    def clean_names(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.cleaned_data["names"])


class LiveForm(forms.Form):
    passed = choice(
        "Renewals whose date has passed",
        [
            ("skip", "Were charged or sent there: go on from the next date"),
            ("charge", "Were not: charge or send one now"),
        ],
    )
    tells = forms.BooleanField(
        label="Send the “we have moved” email", required=False, widget=UnfoldBooleanWidget
    )
    stopped = forms.BooleanField(
        label="I have stopped all of these on the old platform",
        error_messages={"required": "Stop them there first, or they are charged twice."},
        widget=UnfoldBooleanWidget,
    )
    passed_seen = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.initial.get("passed"):
            self.fields["passed"].widget = forms.HiddenInput()


def _seen(move: Move) -> dict[str, object]:
    passed = going_live.passed(move, Shop.load().today()).count()
    return {"passed_seen": passed, "passed": "" if passed else "skip"}


def _take_live(move: Move, actor: Actor, passed: str, stopped: bool, **typed: Any) -> Result:
    if going_live.begin(move_id=move.pk, charges_passed=passed == "charge", actor=actor, **typed):
        return done("A worker is on it.")
    return unchanged("It is live already, or more dates have passed since you looked.")


def _disband(move: Move, actor: Actor) -> Result:
    if not going_live.disband(move.pk):
        return unchanged("It is live already.")
    return done("Its subscriptions wait for another group.", then=list_url(Move))


def _state(move: Move) -> str:
    if move.finished_at:
        return badge("Live", "good")
    return badge("Going live", "waiting") if move.begun_at else badge("Not live yet", "quiet")


ARRIVALS = [
    Column("old id", "old_id"),
    Column("customer", "subscription__customer"),
    Column(
        "next renewal",
        lambda row: (row.subscription.is_running and row.subscription.renews_on) or None,
    ),
    Column("card", lambda row: str(row.subscription.card or "To be asked for")),
    Column("boxes owed", lambda row: row.boxes_owed or None),
]


@admin.register(Move)
class MoveAdmin(WorkPage):
    list_before_template: Any = "admin/moving/moves.html"
    list_display = [
        Column("group", link),
        Column("subscriptions", "size"),
        Column("state", _state),
        Column("taken live", "begun_at"),
    ]
    ordering = ["-id"]
    routes = {"gather": "gather/", "ids": "<slug:object_id>/ids.csv"}
    buttons = [
        Action(
            name="take-live",
            label="Take live",
            explanation="From now on Nextbag charges these. Those with no card are asked for one.",
            run=_take_live,
            offered=lambda move: not move.begun_at,
            form=LiveForm,
            seen=_seen,
        ),
        Action(
            name="disband",
            label="Disband",
            explanation="Its subscriptions stay on hold.",
            run=_disband,
            offered=lambda move: not move.begun_at,
        ),
        TRY_AGAIN,
    ]
    queryset = Move.objects.annotate(size=Count("arrivals"))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(
            request, {"waiting": going_live.waiting().filter(move=None).count()}
        )

    def gather_view(self, request: HttpRequest) -> HttpResponse:
        self.require(request, "act")
        form = GatherForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            if move := going_live.gather(actor=staff(request), **form.cleaned_data):
                return redirect(page_url(move))
            messages.warning(request, "Nobody who waits for a group fits that.")
        context = {"title": "Choose a group", "form": form}
        return render_page(request, "admin/moving/gather.html", context)

    @method_decorator(require_safe)
    def ids_view(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        self.require(request, "view")
        move = get_object_or_404(Move, public_id=object_id)
        today, of = shop_of(request).today(), "subscription__"
        passed = set(going_live.passed(move, today).values_list("pk", flat=True))
        rows = move.arrivals.order_by("pk").values_list(
            "pk", "old_id", f"{of}customer__email", f"{of}renews_on"
        )
        lines = ([*row, "yes" * (pk in passed)] for pk, *row in rows.iterator())
        header = ["old_id", "email", "next_renewal", "passed"]
        return spreadsheets.download(f"stop-these-{move.pk}", spreadsheets.lines(header, lines))

    def panels(self, request: HttpRequest, row: Any) -> Iterator[Panel]:
        passed = going_live.passed(row, shop_of(request).today())
        cardless = row.arrivals.filter(subscription__card=None, subscription__state="active")
        context = {
            "move": row,
            "live": row.arrivals.exclude(live_at=None).count(),
            "passed": passed.count(),
            "cardless": cardless.count(),
        }
        yield Special("admin/moving/move.html", context)
        yield trouble(row)
        for title, rows in (
            ("Dates that have passed", passed),
            ("The first in the group", row.arrivals),
        ):
            shown = rows.select_related("subscription__customer", "subscription__card")
            yield table(title, shown.order_by("subscription__renews_on")[:MOST_ROWS], ARRIVALS)
