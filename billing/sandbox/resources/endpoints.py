"""Webhook endpoints, as the API sees them. `webhooks` delivers to them."""

import re

from billing.sandbox.resources import reading
from billing.sandbox.state.account import API_VERSION, Account, new_id
from billing.sandbox.state.errors import ApiError
from billing.sandbox.state.params import merge_metadata
from billing.sandbox.state.store import PRIVATE, Json
from billing.sandbox.state.webhooks import ENDPOINT

PATH = "/v1/webhook_endpoints"
MOST = 16


def create(account: Account, params: Json) -> Json:
    """Add an endpoint. This reply is the only one that shows its secret."""
    if len(account.store.select(ENDPOINT)) >= MOST:
        raise ApiError(f"You have reached the maximum of {MOST} test webhook endpoints.")
    secret = {"secret": new_id("whsec")}
    return account.store.save(_new(account, params) | {PRIVATE: secret}) | secret


def update(account: Account, params: Json, endpoint_id: str) -> Json:
    return account.store.save(_edited(account.store.get(ENDPOINT, endpoint_id), params))


def delete(account: Account, params: Json, endpoint_id: str) -> Json:
    account.store.get(ENDPOINT, endpoint_id)
    account.store.run("DELETE FROM objects WHERE id = ?", endpoint_id)
    return {"id": endpoint_id, "object": ENDPOINT, "deleted": True}


def batch(account: Account, params: Json) -> Json:
    """List endpoints, with the unchangeable one that the sandbox was started with."""
    found = reading.batch(account, ENDPOINT, params, PATH)
    if target := account.webhooks.target:
        own = {"url": target[0], "enabled_events": ["*"], "api_version": API_VERSION}
        found["data"].append(_new(account, own) | {"id": "we_sandbox"})
    return found


def _new(account: Account, params: Json) -> Json:
    endpoint = account.new(
        ENDPOINT,
        "we",
        api_version=params.get("api_version"),
        application=None,
        description=None,
        status="enabled",
    )
    return _edited(endpoint, params)


def _edited(endpoint: Json, params: Json) -> Json:
    if "url" in params and not re.fullmatch(r"https?://[^\s/]\S*", params["url"]):
        raise ApiError("Not a valid URL", code="url_invalid", param="url")
    edits: Json = {n: params[n] for n in ("url", "enabled_events", "description") if n in params}
    edits["metadata"] = merge_metadata(endpoint.get("metadata", {}), params.get("metadata"))
    if "disabled" in params:
        edits["status"] = "disabled" if params["disabled"] else "enabled"
    return endpoint | edits
