"""The switches as buttons.

Stopping always works. Starting works only from a page that is up to date, so that an old tab can't
undo someone's later stop.
"""

from collections.abc import Callable
from functools import partial

from django import forms
from django.db import transaction
from unfold.widgets import UnfoldAdminIntegerFieldWidget

from billing.models import Restore
from billing.ops.admin.actions import (
    OWNER_ONLY,
    Action,
    ReasonForm,
    Result,
    done,
    refused,
    unchanged,
)
from billing.ops.audit import Actor
from billing.ops.models import AuditEntry, Shop
from billing.safeguards import switches

# What the audit trail calls each use of a switch. A form carries the latest entry's id.
RENEWALS = ("renewals_switched", "renewals_kept_paused")
RELEASES = ("releases_held", "releases_resumed", "releases_kept_held")


def last_use(switch: tuple[str, ...]) -> AuditEntry | None:
    return (
        AuditEntry.objects.filter(subject=Shop.public_id, action__in=switch).order_by("id").last()
    )


def _last_use_id(switch: tuple[str, ...]) -> int:
    entry = last_use(switch)
    return entry.pk if entry else 0


class StartForm(ReasonForm):
    seen = forms.IntegerField(widget=forms.HiddenInput)


class ResumeForm(StartForm):
    percent = forms.IntegerField(
        label="Percentage of customers",
        min_value=1,
        max_value=100,
        widget=UnfoldAdminIntegerFieldWidget,
    )
    field_order = ["percent"]


def _lock() -> Shop:
    return Shop.objects.select_for_update().get()


STALE = refused(
    "That switch has been used since you opened the page, so nothing was changed. "
    "See who used it and why, then decide again."
)


@transaction.atomic
def _pause(shop: Shop, actor: Actor, reason: str) -> Result:
    if switches.set_renewals(percent=0, actor=actor, reason=reason):
        return done("Renewals are paused. The portal and checkout carry on.")
    return unchanged("Renewals were already paused, and stay so.")


@transaction.atomic
def _resume(row: Shop | Restore, actor: Actor, reason: str, percent: int, seen: int) -> Result:
    if _lock().renewals_percent == percent:
        return unchanged(f"Renewals already run for {percent}% of customers.")
    if seen != _last_use_id(RENEWALS):
        return STALE
    if switches.unresumed_restore() and not isinstance(row, Restore):
        return refused("After a restore only an owner can resume, on the restore's own page.")
    switches.set_renewals(percent=percent, actor=actor, reason=reason)
    return done(f"Renewals run for {percent}% of customers.")


@transaction.atomic
def _hold(shop: Shop, actor: Actor, reason: str) -> Result:
    if switches.hold_releases(held=True, actor=actor, reason=reason):
        return done("Releases are held. Parcels that were already released can still ship.")
    return unchanged("Releases were already held, and stay so.")


@transaction.atomic
def _resume_releases(shop: Shop, actor: Actor, reason: str, seen: int) -> Result:
    if not _lock().releases_held:
        return unchanged("Releases are not being held.")
    if seen != _last_use_id(RELEASES):
        return STALE
    switches.hold_releases(held=False, actor=actor, reason=reason)
    return done("Parcels past their cut-off will be checked and released.")


_resuming: Callable[..., Action] = partial(
    Action,
    name="resume",
    run=_resume,
    refusals=(switches.SwitchError,),
    form=ResumeForm,
    seen=lambda _: {"seen": _last_use_id(RENEWALS), "percent": 100},
)

PAUSE = Action(
    name="pause",
    label="Pause renewals",
    explanation="No renewal or retry is sent. The portal and checkout carry on, payments already "
    "sent are still resolved, and nobody loses grace.",
    run=_pause,
    offered=lambda shop: shop.renewals_percent,
    form=ReasonForm,
    permission="ops.pause_renewals",
    grave=True,
)
RESUME = _resuming(
    label="Resume renewals",
    explanation="If in doubt, try 10% and watch the chart. Raising it only adds customers.",
    offered=lambda shop: shop.renewals_percent < 100 and not switches.unresumed_restore(),
    permission="ops.resume_renewals",
)
RESUME_AFTER_RESTORE = _resuming(
    label="Resume renewals",
    explanation="Customers whose skip or cancellation is missing will be charged. Enter again the "
    "changes that you know of first.",
    offered=lambda restore: restore.stage == Restore.Stage.DONE and not restore.resumed_at,
    permission=OWNER_ONLY,
    grave=True,
)
HOLD = Action(
    name="hold",
    label="Hold releases",
    explanation="Paid parcels wait past their cut-off until releases are resumed.",
    run=_hold,
    offered=lambda shop: not shop.releases_held,
    form=ReasonForm,
    permission="ops.hold_releases",
    grave=True,
)
RESUME_RELEASES = Action(
    name="release",
    label="Resume releases",
    explanation="Each waiting parcel's payment is read again, and it goes if that passes.",
    run=_resume_releases,
    offered=lambda shop: shop.releases_held,
    form=StartForm,
    seen=lambda _: {"seen": _last_use_id(RELEASES)},
    permission="ops.resume_releases",
)
