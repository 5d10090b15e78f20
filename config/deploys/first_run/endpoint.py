"""Registers the webhook endpoint, and explains a failure to."""

from collections.abc import Iterator
from dataclasses import replace

from billing.ops.audit import Actor
from billing.ops.models import Shop
from billing.stripe_account import webhook_endpoint
from config.deploys.doctor.findings import WEBHOOKS_MENU, Finding, failed_call

STRIPES_RULES = (
    "Stripe allows an account 16 endpoints, each at a public address, with https:// for a live "
    "key. For a shop on your own computer, give SITE_URL the address of a tunnel to it."
)


def ensure(*, actor: Actor, new_secret: bool) -> Iterator[Finding]:
    if Shop.load().is_copy:
        found = "This database is a copy, so the real shop's endpoint was left alone."
        yield Finding("endpoint", found)
        return
    try:
        for done in webhook_endpoint.register(actor=actor, new_secret=new_secret):
            yield Finding("endpoint", done)
    except webhook_endpoint.ShopIsElsewhereError as elsewhere:
        yield Finding(
            "endpoint",
            f"Stripe sends this shop's events to {elsewhere}, so this database may be an old copy. "
            "Nothing was changed.",
            f"If that site is gone for good, delete its endpoint under {WEBHOOKS_MENU}, and run "
            "`nextbag setup` again.",
        )
    except webhook_endpoint.NoAnswerError as error:
        finding = failed_call("endpoint", "register the webhook", error.failure)
        if error.failure.reason == "refused":
            finding = replace(finding, mend=STRIPES_RULES)
        yield finding
