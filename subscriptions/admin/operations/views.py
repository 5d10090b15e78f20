from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from billing.admin import switch_actions
from billing.admin.switch_actions import HOLD, PAUSE, RESUME, RESUME_RELEASES
from billing.ops.admin import alerts
from billing.ops.admin.actions import Action, perform, staff
from billing.ops.admin.views import render_page, require
from billing.ops.models import Alert
from billing.ops.web.middleware import shop_of
from subscriptions.admin.operations import chart, health, set_aside
from subscriptions.models import Incident
from subscriptions.operations.monitoring import readings
from subscriptions.operations.monitoring.todays_run import Run

VIEW = "ops.view_operations"
SWITCHES = {action.name: action for action in (PAUSE, RESUME, HOLD, RESUME_RELEASES)}


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    require(request, VIEW)
    return _render(request, {})


@require_POST
def throw_switch(request: HttpRequest, name: str) -> HttpResponse:
    if (action := SWITCHES.get(name)) is None:
        raise Http404
    require(request, VIEW, action.permission)
    form = action.filled(request)
    if form.is_valid():
        perform(request, action, shop_of(request), form)
    elif any(field.errors for field in form.hidden_fields()):
        messages.error(request, "The form was incomplete, so nothing was done. Try again.")
    else:
        return _render(request, {action: form})
    return redirect("operations")


class RetryForm(forms.Form):
    row = forms.IntegerField(required=False)


@require_POST
def retry(request: HttpRequest, name: str) -> HttpResponse:
    require(request, VIEW)
    pile = next((pile for pile in set_aside.piles() if pile.name == name), None)
    form = RetryForm(request.POST)
    if pile is None or not form.is_valid():
        raise Http404
    if not pile.allows(request, "change"):
        raise PermissionDenied
    pk = form.cleaned_data["row"]
    rows = pile.rows if pk is None else pile.rows.filter(pk=pk)
    if count := set_aside.retry(rows, staff(request)):
        messages.success(request, f"Handed {count} back to the workers.")
    else:
        messages.warning(request, "That is no longer set aside.")
    if left := rows.count():
        messages.warning(request, f"{left} more are set aside. Press the button again.")
    return redirect("operations")


def _time_to_finish(run: Run) -> str:
    if not run.queued:
        return "Paused" if run.due else "Resolving" if run.unknown else "Done"
    return "Stalled" if run.seconds_to_finish is None else health.seconds(run.seconds_to_finish)


def _render(request: HttpRequest, refused: dict[Action, forms.Form]) -> HttpResponse:
    shop = shop_of(request)
    # Before the shop is read again, so that the page is never older than what its forms have seen.
    allowed = [action for action in SWITCHES.values() if request.user.has_perm(action.permission)]
    blank = {action: action.blank(shop) for action in allowed}
    shop.refresh_from_db()
    offers = {action: form for action, form in blank.items() if action.offered(shop)} | refused
    present = readings.read()
    points = chart.history(shop, present.run, present.now)
    context: dict[str, Any] = {
        "title": "Operations",
        "now": present.now,
        "run": present.run,
        "time_to_finish": _time_to_finish(present.run),
        "chart": chart.draw(points, present.run) if points else None,
        "offers": offers.items(),
        "renewals_switched": switch_actions.last_use(switch_actions.RENEWALS),
        "releases_switched": switch_actions.last_use(switch_actions.RELEASES),
        "incident": Incident.objects.filter(closed_at=None).first(),
        "open_alerts": health.open_alerts(),
        "review": Alert.objects.filter(name=alerts.REVIEW, resolved_at=None).first(),
        "machinery": list(health.machinery(present)),
        "piles": [
            {
                "pile": pile,
                "count": count,
                "rows": pile.first() if pile.allows(request, "view") else [],
                "may_retry": pile.allows(request, "change"),
            }
            for pile in set_aside.piles()
            if (count := pile.rows.count())
        ],
        "lately": list(health.lately()),
    }
    return render_page(request, "admin/operations/page.html", context)
