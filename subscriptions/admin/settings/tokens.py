"""API tokens: made once, shown once, and never edited."""

from collections.abc import Iterator
from typing import Any, cast

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from unfold.widgets import (
    UnfoldAdminCheckboxSelectMultipleWidget,
    UnfoldAdminTextInputWidget,
    UnfoldAdminURLInputWidget,
)

from billing.ops import audit
from billing.ops.admin.actions import Action, Result, done, staff, unchanged
from billing.ops.admin.columns import Column, badge, lines, link, page_url
from billing.ops.admin.pages import RecordPage
from billing.ops.admin.panels import Panel, facts
from billing.ops.admin.views import render_page
from billing.ops.audit import Actor
from billing.ops.models import User
from subscriptions.models.token import Scope, Token, may_grant


class TokenForm(forms.ModelForm[Token]):
    scopes = forms.MultipleChoiceField(
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        help_text="Only what you can do yourself is offered. A warehouse needs only the parcels.",
        error_messages={"required": "Choose what it may do."},
    )
    storefront = forms.URLField(
        required=False,
        max_length=200,
        assume_scheme="https",
        widget=UnfoldAdminURLInputWidget,
        help_text="Optional: your own site, to which its card pages may send customers back.",
    )

    class Meta:
        model = Token
        fields = ["name", "scopes", "storefront"]
        widgets = {"name": UnfoldAdminTextInputWidget}

    def __init__(self, maker: User, data: Any) -> None:
        super().__init__(data, instance=Token(maker=maker))
        cast(forms.MultipleChoiceField, self.fields["scopes"]).choices = [
            (scope, f"{scope.label} ({scope})") for scope in Scope if may_grant(maker, scope)
        ]


@transaction.atomic
def _revoke(token: Token, actor: Actor) -> Result:
    if not Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        return unchanged(f"{token} had already been revoked.")
    audit.record(actor, "token_revoked", token)
    return done(f"{token} is revoked.")


def _state(token: Token) -> str:
    if token.revoked_at:
        return badge("Revoked", "quiet")
    return badge("Working", "good") if token.works else badge("Its maker has left", "bad")


REVOKE = Action(
    name="revoke",
    label="Revoke",
    explanation="Whatever uses this token is refused from now on. This can't be undone.",
    run=_revoke,
    offered=lambda token: not token.revoked_at,
    grave=True,
)
FACTS = [
    Column("scopes", lambda token: lines(token.scopes)),
    Column("made by", lambda token: token.maker and token.maker.email, order="maker__email"),
    Column("made", "created_at"),
    Column("last used", lambda token: token.used_at or "Never", order="used_at"),
]


@admin.register(Token)
class TokenAdmin(RecordPage):
    introduction = (
        "A token lets a storefront or a warehouse use the API. It can never do more than its "
        "maker can, and stops working when they leave."
    )
    list_display = [Column("name", link, order="name"), Column("state", _state), *FACTS]
    list_select_related = ["maker"]
    search_fields = ["name", "public_id__exact"]
    search_help_text = "Name or id"
    concealed = ["digest"]
    ordering = ["-id"]
    buttons = [REVOKE]

    def panels(self, request: HttpRequest, row: Token) -> Iterator[Panel]:
        more = [Column("storefront", "storefront"), Column("id", "public_id")]
        yield facts("Token", row, [*FACTS, *more])

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("subscriptions.make_token")

    def add_view(
        self, request: HttpRequest, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        self.require(request, "add")
        form = TokenForm(cast(User, request.user), request.POST or None)
        context = {"opts": self.opts, "title": "Add API token", "form": form}
        if form.is_valid():
            # Shown in this answer alone: a redirect would have to keep it somewhere.
            context["secret"] = form.instance.new_secret()
            with transaction.atomic():
                token = form.save()
                audit.record(staff(request), "token_made", token, scopes=" ".join(token.scopes))
            context["token_url"] = page_url(token)
        return render_page(request, "admin/new_token.html", context)
