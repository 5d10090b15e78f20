"""Keeps one endpoint at Stripe that sends this shop's events here, signed with a secret we have.

An endpoint that we make bears the shop's mark. One with no mark, at this shop's address, was made
by hand, and its secret is in STRIPE_WEBHOOK_SECRET. No other endpoint is ever changed.
"""

from collections.abc import Iterator
from typing import TypeVar

from django.conf import settings

from billing.events import webhook_secrets, webhooks
from billing.gateway import API_VERSION, EVENT_TYPES, Unknown, endpoints
from billing.gateway.endpoints import Endpoint
from billing.models import WebhookSecret
from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import AuditEntry, Shop

Reply = TypeVar("Reply")

REGISTERED = "webhook_registered"


class NoAnswerError(Exception):
    """Stripe did not do what was asked, or did not say so."""

    def __init__(self, failure: Unknown) -> None:
        super().__init__(str(failure))
        self.failure = failure


class ShopIsElsewhereError(Exception):
    """The shop's events go to an address that this database has not moved from."""


def url() -> str:
    return f"{settings.SITE_URL}{webhooks.PATH}"


def has_secret(endpoint: Endpoint) -> bool:
    """Whether we can check an endpoint's signatures.

    Stripe never shows a secret again, so one in the environment has to be taken on trust.
    """
    if "shop" in endpoint.metadata:
        return endpoint.id in webhook_secrets.kept()
    return bool(settings.PROVIDER_WEBHOOK_SECRETS)


def register(*, actor: Actor, new_secret: bool = False) -> Iterator[str]:
    """Make, repair or replace the endpoint, and yield a sentence for each thing done or seen.

    Safe to repeat after a stop at any point: the old endpoint goes only once the new one's secret
    is stored, and an endpoint whose secret was never stored is replaced.
    """
    shop = Shop.load()
    # Read before the list, so that a secret which another run stores meanwhile is not dropped.
    stored = list(WebhookSecret.objects.values_list("pk", flat=True))
    listed = _answered(endpoints.list_endpoints())
    addresses = {url(), *_former_urls(shop)}
    ours = [found for found in listed if shop.made(found.metadata)]
    if elsewhere := [found.url for found in ours if found.url not in addresses]:
        raise ShopIsElsewhereError(elsewhere[0])
    others = [found for found in listed if found.enabled and found not in ours]
    by_hand = [found for found in others if "shop" not in found.metadata and found.url in addresses]

    usable = (e for e in (*ours, *by_hand) if e.api_version == API_VERSION and has_secret(e))
    chosen = None if new_secret else next(usable, None)
    if chosen is None:
        made = _answered(endpoints.create_endpoint(url(), metadata={"shop": shop.installation}))
        WebhookSecret.objects.create(endpoint_id=made.id, secret=made.secret)
        audit.record(actor, REGISTERED, shop, endpoint=made.id, url=url())
        yield f"Registered {url()} with Stripe, and stored its secret."
    elif _needs_repair(shop, chosen):
        _answered(endpoints.repair_endpoint(chosen.id, url()))
        audit.record(actor, REGISTERED, shop, endpoint=chosen.id, url=url())
        yield f"Updated the endpoint: it now sends the shop's events to {url()}."
    else:
        yield f"Stripe already sends the shop's events to {url()}."

    for old in ours:
        if old != chosen:
            _answered(endpoints.delete_endpoint(old.id))
            yield f"Deleted the endpoint that this one replaces, {old.id}."
    WebhookSecret.objects.filter(pk__in=stored).exclude(pk=chosen.id if chosen else "").delete()
    for old in [] if chosen in by_hand else by_hand:
        _answered(endpoints.disable_endpoint(old.id))
        yield f"Disabled {old.id}, which was made by hand. You can unset STRIPE_WEBHOOK_SECRET."
    for other in others:
        if other.url == url() and other not in by_hand:
            yield (
                f"{other.id} has this address too, and belongs to a shop in another database. "
                "If that shop is gone, delete its endpoint in Stripe's dashboard."
            )


def _needs_repair(shop: Shop, endpoint: Endpoint) -> bool:
    # The owner may have chosen more events for one that was made by hand.
    has_extra = shop.made(endpoint.metadata) and not endpoint.events <= set(EVENT_TYPES)
    return (
        bool(endpoint.missing_events) or has_extra or not endpoint.enabled or endpoint.url != url()
    )


def _former_urls(shop: Shop) -> set[str]:
    """Where the webhook was before each move that the endpoint has yet to follow."""
    entries = AuditEntry.objects.filter(subject=shop.public_id)
    registered = entries.filter(action=REGISTERED).order_by("id").last()
    moves = entries.filter(action="site_confirmed", pk__gt=registered.pk if registered else 0)
    return {move.details["source"] + webhooks.PATH for move in moves}


def _answered(reply: Reply | Unknown) -> Reply:
    if isinstance(reply, Unknown):
        raise NoAnswerError(reply)
    return reply
