"""Who is calling, and which rows they can see."""

from typing import Any, TypeVar

from django.contrib.auth.models import AnonymousUser
from django.db.models import Model, QuerySet
from rest_framework import authentication, exceptions
from rest_framework.request import Request

from billing.models import Customer
from billing.ops.audit import Actor
from subscriptions import accounts
from subscriptions.models.token import Token, digest_of

# What `request.auth` holds, unless the caller is anonymous.
Caller = Customer | Token
Row = TypeVar("Row", bound=Model)


class TokenOrSession(authentication.SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Caller] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        # Another scheme may be meant for a proxy in front of the shop.
        if scheme.lower() == "bearer":
            return AnonymousUser(), _token(secret.strip())
        user = request._request.user
        customer = accounts.customer_of(user)
        if customer is None:
            return None
        self.enforce_csrf(request)
        return user, customer

    def authenticate_header(self, request: Request) -> str:
        return 'Bearer realm="Nextbag"'


def _token(secret: str) -> Token:
    token = Token.objects.select_related("maker").filter(digest=digest_of(secret)).first()
    if token is None or not token.works:
        raise exceptions.AuthenticationFailed("This token is unknown, or no longer works.")
    token.note_use()
    return token


def actor(caller: Caller) -> Actor:
    return Actor("token" if isinstance(caller, Token) else "customer", caller.public_id)


def visible(caller: Caller, rows: QuerySet[Row]) -> QuerySet[Row]:
    """Narrow rows to a customer's own. A token with the right scope sees everyone's."""
    if isinstance(caller, Token):
        return rows.all()
    return rows.filter(pk=caller.pk) if rows.model is Customer else rows.filter(customer=caller)


def find(rows: QuerySet[Row], public_id: str) -> Row:
    # PostgreSQL refuses to compare text that holds a NUL.
    row = rows.filter(public_id=public_id).first() if public_id.isprintable() else None
    if row is None:
        raise exceptions.NotFound
    return row
