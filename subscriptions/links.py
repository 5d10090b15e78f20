"""Links in emails that work with no sign-in. Each allows one thing, on one row."""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.core import signing
from django.urls import reverse

from billing.ops import clock

# Longer than the default grace, so that the first failed-payment email works to its end.
LIFETIME = timedelta(days=30)


@dataclass(frozen=True)
class Link:
    subject: str
    expired: bool


def url(route: str, subject: str) -> str:
    """The address of the route with this name, for one subject, such as an invoice's id."""
    expires = int((clock.now() + LIFETIME).timestamp())
    token = _signer(route).sign_object([subject, expires])
    return f"{settings.SITE_URL}{reverse(route, args=[token])}"


def read(route: str, token: str) -> Link | None:
    """None if the token was altered, or made for another route."""
    try:
        subject, expires = _signer(route).unsign_object(token)
    except signing.BadSignature:
        return None
    return Link(subject, expired=clock.now().timestamp() > expires)


def _signer(route: str) -> signing.Signer:
    return signing.Signer(salt=f"nextbag.link.{route}", sep="~")
