"""Makes one call: outside any transaction, within the rate limit, and with no retry."""

import re
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import requests
import stripe
import structlog
from django.conf import settings
from requests.adapters import HTTPAdapter

from billing.gateway.calls import call_counts, limiter
from billing.gateway.payloads import without_secrets
from billing.gateway.values import Snapshot, Unknown
from billing.ops.db import seats
from billing.ops.db.connections import hand_back
from billing.ops.models import Shop

log = structlog.get_logger(__name__)


@cache
def _client(key: str, base: str | None, timeout: float) -> stripe.StripeClient:
    # One pool for all threads. By default each has its own, which it fills with a TLS handshake.
    session = requests.Session()
    # Once, or requests would search the environment for proxies at every call.
    session.proxies = requests.utils.get_environ_proxies(base or stripe.DEFAULT_API_BASE)
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=settings.PROVIDER_CONCURRENCY))
    return stripe.StripeClient(
        key,
        base_addresses={"api": base} if base else {},
        max_network_retries=0,
        http_client=stripe.RequestsClient(timeout=timeout, session=session),
    )


Request = Callable[[stripe.StripeClient], Any]
Wanted = Callable[[Shop], bool]


def call(endpoint: str, request: Request, wanted: Wanted | None = None) -> Snapshot | Unknown:
    """Make one call. Returns Stripe's object, or why there is none.

    A decline gives the intent that it left. `wanted` can still call it off after the wait for the
    rate limit, which can take seconds.
    """
    with seats.seat() as seated:
        if not seated:
            return Unknown("rate_limited", "too many requests are waiting")
        hand_back("a provider call")
        with limiter.turn(endpoint) as allowed:
            if not allowed:
                return Unknown("rate_limited", "too many calls are waiting")
            shop = Shop.load()
            if shop.is_copy:
                return Unknown("copy", f"this database belongs to {shop.site_url}")
            if wanted and not wanted(shop):
                return Unknown("switched_off")
            hand_back("a provider call")
            return _send(endpoint, request)


def _send(endpoint: str, request: Request) -> Snapshot | Unknown:
    client = _client(settings.PROVIDER_KEY, settings.PROVIDER_API_BASE, settings.PROVIDER_TIMEOUT)
    began = time.monotonic()
    result: Snapshot | Unknown
    try:
        reply = request(client)
        raw = isinstance(reply, stripe.StripeResponse)
        result = without_secrets(reply.data if raw else reply.to_dict(for_json=True))
    except stripe.StripeError as error:
        result = _from_error(error)
    milliseconds = round((time.monotonic() - began) * 1000)
    log.info(
        "provider_call",
        endpoint=endpoint,
        result=str(result) if isinstance(result, Unknown) else result.get("status", "ok"),
        milliseconds=milliseconds,
    )
    call_counts.count(endpoint, result, milliseconds)
    return result


def permission_in(message: str) -> str:
    """The permission that a restricted key's refusal names, if any. Stripe may leave off `rak_`."""
    named = re.search(r"'(?:rak_)?([a-z0-9_]+_(?:read|write))'", message)
    return f"rak_{named[1]}" if named else ""


def _from_error(error: stripe.StripeError) -> Snapshot | Unknown:
    body = error.json_body.get("error") if isinstance(error.json_body, dict) else None
    body = body if isinstance(body, dict) else {}
    status, code = error.http_status, str(body.get("code") or "")
    words = f"{code} {body.get('message') or ''}".split()
    # A refusal can quote a customer's address, and this goes to the log, where no erasure reaches.
    # Stripe quotes the ones that it finds malformed, so no pattern for an address would do.
    detail = " ".join("[address]" if "@" in word else word for word in words)[:300]
    unknown = partial(Unknown, status=status, code=code)

    match error:
        case stripe.CardError() if isinstance(body.get("payment_intent"), dict):
            intent: Snapshot = body.pop("payment_intent")
            return without_secrets(intent | {"last_payment_error": body})
        case stripe.RateLimitError():
            return unknown("rate_limited")
        case stripe.AuthenticationError() | stripe.PermissionError():
            # Stripe's message quotes part of the key.
            lacks = permission_in(str(body.get("message")))
            why = f", the key lacks '{lacks}'" if lacks else ""
            return unknown("bad_api_key", f"HTTP {status}{why}", lacks=lacks)
        case stripe.InvalidRequestError() if code == "payment_intent_unexpected_state":
            return unknown("wrong_state", detail)
        case stripe.InvalidRequestError() | stripe.IdempotencyError() | stripe.CardError():
            return unknown("refused", detail)
        case stripe.APIError() if status == 500:
            headers = {name.lower(): value for name, value in (error.headers or {}).items()}
            replayed = headers.get("idempotent-replayed") == "true"
            return unknown("replayed_error" if replayed else "server_error", detail)
    return unknown("no_reply", f"HTTP {status}" if status else "")
