"""Webhook endpoints, as Stripe lists them. Events go only to the one in `webhooks.py`."""

from billing.sandbox import reading
from billing.sandbox.account import API_VERSION, Account
from billing.sandbox.store import Json

KIND, PATH = "webhook_endpoint", "/v1/webhook_endpoints"


def create(account: Account, params: Json) -> Json:
    return account.store.save(_new(account, params))


def page(account: Account, params: Json) -> Json:
    found = reading.page(account, KIND, params, PATH)
    if target := account.webhooks.target:
        own = {"url": target[0], "enabled_events": ["*"], "api_version": API_VERSION}
        found["data"].append(_new(account, own) | {"id": "we_sandbox"})
    return found


def _new(account: Account, params: Json) -> Json:
    given = {name: params.get(name) for name in ("url", "enabled_events", "api_version")}
    return account.new(KIND, "we", livemode=False, status="enabled", **given)
