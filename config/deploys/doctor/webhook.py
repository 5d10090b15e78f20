"""Whether Stripe sends this shop's events here, signed with a secret that we have."""

from billing import gateway
from billing.gateway import Unknown
from billing.gateway.endpoints import Endpoint
from billing.models import EventReceipt, WebhookSecret
from billing.ops import clock
from billing.stripe_account import webhook_endpoint
from config.deploys.doctor.findings import WEBHOOKS_MENU, Finding, failed_call
from subscriptions.operations.monitoring import readings

RUN_SETUP = "Run `nextbag setup`."
NOT_ARRIVING = (
    f"Check that `nextbag serve` can be reached at SITE_URL; {WEBHOOKS_MENU} shows each failed "
    "delivery. If they get a 400, the secret is wrong: run `nextbag setup --new-secret`, or "
    "correct STRIPE_WEBHOOK_SECRET if you set that."
)


def endpoint() -> Finding:
    url, listed = webhook_endpoint.url(), gateway.list_endpoints()
    if isinstance(listed, Unknown):
        return failed_call("webhook", "list the endpoints", listed)
    findings = [_judge(found) for found in listed if found.url == url]
    if not findings:
        others = ", ".join(found.url for found in listed) or "none"
        return Finding("webhook", f"Stripe has no endpoint for {url}. It has: {others}.", RUN_SETUP)
    best = max(findings, key=lambda finding: finding.ok)
    latest = readings.webhooks(clock.now())
    if best.ok and latest.failed == latest.total > 0 and not _secret_is_untried():
        found = f"None of the latest {latest.total} events came by webhook."
        return Finding("webhook", found, NOT_ARRIVING)
    return best


def _judge(found: Endpoint) -> Finding:
    if not found.enabled:
        return Finding("webhook", "The endpoint is disabled.", RUN_SETUP)
    if found.api_version != gateway.API_VERSION:
        version = found.api_version or "of the account"
        words = f"The endpoint sends API version {version}, not {gateway.API_VERSION}."
        return Finding("webhook", words, RUN_SETUP)
    if found.missing_events:
        words = f"The endpoint does not send {', '.join(found.missing_events)}."
        return Finding("webhook", words, RUN_SETUP)
    if webhook_endpoint.has_secret(found):
        return Finding("webhook", f"{found.url} has its events, in {found.api_version}.")
    if WebhookSecret.objects.filter(pk=found.id).exists():
        return Finding(
            "webhook",
            "The endpoint's secret was stored under another SECRET_KEY.",
            "Add that key to SECRET_KEY_FALLBACKS or, if it is lost, run `nextbag setup`.",
        )
    return Finding("webhook", "The shop does not have the endpoint's secret.", RUN_SETUP)


def _secret_is_untried() -> bool:
    """Whether `setup` stored a secret after the last event, so that misses say nothing of it."""
    newest = EventReceipt.objects.order_by("-id").values("received_at")[:1]
    return WebhookSecret.objects.filter(created_at__gt=newest).exists()
