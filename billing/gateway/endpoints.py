"""Where the provider has been told to send its events."""

import stripe

from billing.gateway.client import call
from billing.gateway.records import paged
from billing.gateway.values import Endpoint, Unknown

API_VERSION: str = stripe.api_version


def list_endpoints() -> list[Endpoint] | Unknown:
    """An account has 16 at most, so one page holds them."""
    page = call("endpoint.list", lambda api: api.v1.webhook_endpoints.list(paged("")))
    if isinstance(page, Unknown):
        return page
    return [
        Endpoint(
            url=row["url"],
            enabled=row["status"] == "enabled",
            events=frozenset(row["enabled_events"]),
            api_version=row.get("api_version") or "",
        )
        for row in page["data"]
    ]
