"""Where the provider has been told to send its events."""

from dataclasses import dataclass, field
from typing import Any

import stripe

from billing.gateway.calls.client import call
from billing.gateway.records import EVENT_TYPES, list_params
from billing.gateway.values import Unknown, failure_in

API_VERSION: str = stripe.api_version


@dataclass(frozen=True)
class Endpoint:
    id: str
    url: str
    enabled: bool
    events: frozenset[str]
    # Empty if it follows the account's default.
    api_version: str
    metadata: dict[str, str]

    @property
    def missing_events(self) -> list[str]:
        return [name for name in EVENT_TYPES if self.events.isdisjoint({name, "*"})]


@dataclass(frozen=True)
class NewEndpoint:
    id: str
    # Stripe gives it this once.
    secret: str = field(repr=False)


def list_endpoints() -> list[Endpoint] | Unknown:
    """List the account's endpoints. It has 16 at most, so one batch holds them."""
    reply = call("endpoint.list", lambda api: api.v1.webhook_endpoints.list(list_params("")))
    if isinstance(reply, Unknown):
        return reply
    return [
        Endpoint(
            id=row["id"],
            url=row["url"],
            enabled=row["status"] == "enabled",
            events=frozenset(row["enabled_events"]),
            api_version=row.get("api_version") or "",
            metadata=row.get("metadata") or {},
        )
        for row in reply["data"]
    ]


def create_endpoint(url: str, *, metadata: dict[str, str]) -> NewEndpoint | Unknown:
    """Register an address for our events, in our API version."""
    params: Any = {
        "url": url,
        "enabled_events": list(EVENT_TYPES),
        "api_version": API_VERSION,
        "description": "Made by nextbag setup",
        "metadata": metadata,
    }
    made = call("endpoint.create", lambda api: api.v1.webhook_endpoints.create(params))
    return made if isinstance(made, Unknown) else NewEndpoint(made["id"], made["secret"])


def repair_endpoint(endpoint_id: str, url: str) -> Unknown | None:
    """Enable an endpoint, and give it this address and our events. Its secret stays."""
    return _update(
        endpoint_id, {"url": url, "enabled_events": list(EVENT_TYPES), "disabled": False}
    )


def disable_endpoint(endpoint_id: str) -> Unknown | None:
    return _update(endpoint_id, {"disabled": True})


def delete_endpoint(endpoint_id: str) -> Unknown | None:
    reply = call("endpoint.delete", lambda api: api.v1.webhook_endpoints.delete(endpoint_id))
    return failure_in(reply)


def _update(endpoint_id: str, changes: Any) -> Unknown | None:
    reply = call(
        "endpoint.update", lambda api: api.v1.webhook_endpoints.update(endpoint_id, changes)
    )
    return failure_in(reply)
