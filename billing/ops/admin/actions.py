"""What staff can do to a row. An action commits an intention; workers call the provider."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminTextareaWidget

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.jobs import leases
from billing.ops.models import Retried

# A bulk action runs inside its request, one transaction a row.
MOST_AT_ONCE = 500
# No such permission exists, so nobody can be granted it, and only an owner has it.
OWNER_ONLY = "ops.owner_only"


@dataclass(frozen=True)
class Result:
    level: int
    text: str
    # Where to go next, if not back.
    then: str = ""


def done(text: str, *, then: str = "") -> Result:
    return Result(messages.SUCCESS, text, then)


def unchanged(text: str) -> Result:
    return Result(messages.WARNING, text)


def refused(text: str) -> Result:
    return Result(messages.ERROR, text)


@dataclass(frozen=True, kw_only=True)
class Action:
    name: str
    label: str
    explanation: str
    # Called with the row, the actor and the form's fields. The page may be stale by then, so
    # this decides for itself whether there is anything to do.
    run: Callable[..., Result]
    # Errors by which `run` turns the action down. Staff are shown their words.
    refusals: tuple[type[Exception], ...] = ()
    offered: Callable[[Any], object] = lambda row: True
    form: type[forms.Form] = forms.Form
    # Values for hidden fields, which tell `run` what the page showed.
    seen: Callable[[Any], dict[str, object]] | None = None
    # With none, the model's "change" permission.
    permission: str = ""
    grave: bool = False
    # The form's own button, where the label would not do.
    submit: str = ""

    def blank(self, row: Any) -> forms.Form:
        # One page can have the same button for several rows.
        return self.form(
            initial=self.seen(row) if self.seen else None, auto_id=f"{self.name}-{row.pk}-%s"
        )

    def filled(self, request: HttpRequest) -> forms.Form:
        return self.form(request.POST, request.FILES, auto_id=f"{self.name}-%s")


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=500,
        widget=UnfoldAdminTextareaWidget({"rows": 2}),
        help_text="Kept for good in the audit trail, so leave personal details out.",
        error_messages={"required": "Give a reason."},
    )


def staff(request: HttpRequest) -> Actor:
    return Actor("staff", request.user.get_username())


def perform(request: HttpRequest, action: Action, row: Any, form: forms.Form) -> str:
    """Run an action with its valid form, and show its result. Returns where it leads, if given."""
    try:
        result = action.run(row, staff(request), **form.cleaned_data)
    except action.refusals as error:
        result = refused(" ".join(getattr(error, "messages", [str(error)])))
    messages.add_message(request, result.level, result.text)
    return result.then


@transaction.atomic
def try_again(row: Retried, actor: Actor) -> Result:
    # Any other row may be in a worker's hands, and would then be worked twice.
    stopped = type(row)._default_manager.filter(pk=row.pk).exclude(set_aside_at=None)
    if not stopped.select_for_update(no_key=True).exists():
        return unchanged(f"{row} is not set aside.")
    leases.start_afresh(row)
    if hasattr(row, "public_id"):
        audit.record(actor, "tried_again", cast(audit.Subject, row))
    return done(f"A worker will take {row} up again.")


TRY_AGAIN = Action(
    name="try-again",
    label="Try again",
    explanation="Hands this back to the workers. Put right what the error names first.",
    run=try_again,
    offered=lambda row: row.set_aside_at,
)
