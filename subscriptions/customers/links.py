"""Links in emails that work with no sign-in. Each allows one thing, on one subscription."""

from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings
from django.core import signing
from django.urls import reverse

from billing.ops import clock, encryption
from billing.ops.models import Shop
from subscriptions.models import Subscription

LIFETIME = timedelta(days=30)
# For this long after the day that it is for, a link still says what became of the box.
AFTERWARDS = timedelta(days=14)


@dataclass(frozen=True)
class Link:
    route: str
    token: str
    subscription: Subscription
    # What it is for within the subscription: an invoice, a card or a renewal date.
    target: str
    expired: bool


def url(route: str, subscription: Subscription, target: str, *, until: date | None = None) -> str:
    """The address of the route with this name. It outlives the day `until`, however far off."""
    expires_at = clock.now() + LIFETIME
    if until:
        expires_at = max(expires_at, Shop.load().renewals_begin_at(until) + AFTERWARDS)
    mailbox = _mailboxes(subscription)[0]
    contents = [subscription.public_id, target, int(expires_at.timestamp()), mailbox]
    return f"{settings.SITE_URL}{reverse(route, args=[_signer(route).sign_object(contents)])}"


def read(route: str, token: str) -> Link | None:
    """The link that a token stands for.

    Returns None if the token was altered, made for another route, or sent to a former address.
    """
    try:
        public_id, target, expires, mailbox = _signer(route).unsign_object(token)
    except signing.BadSignature:
        return None
    related = Subscription.objects.select_related("customer", "card", "open_invoice")
    subscription = related.filter(public_id=public_id).first()
    if subscription is None or mailbox not in _mailboxes(subscription):
        return None
    return Link(route, token, subscription, target, expired=clock.now().timestamp() > expires)


def _mailboxes(subscription: Subscription) -> list[str]:
    # Keyed, because anyone can read what a token holds.
    digests = encryption.digests(subscription.customer.email, salt="nextbag.link.mailbox")
    return [digest[:16] for digest in digests]


def _signer(route: str) -> signing.Signer:
    return signing.Signer(salt=f"nextbag.link.{route}", sep="~")
