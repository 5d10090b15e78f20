"""Looks at all that an installation depends on, and says how to mend what is wrong."""

from collections.abc import Iterator
from dataclasses import dataclass

import psycopg
from django.conf import settings
from django.core import mail
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from billing import gateway, webhooks
from billing.gateway import Endpoint, Unknown
from billing.ops import clock, heartbeats
from billing.ops import mail as shop_mail
from billing.ops.models import Shop
from config import connection_limits
from config.demo.binaries import OLDEST_VERSION
from subscriptions.monitoring import readings

KEYS_PAGE = "Developers > API keys in Stripe's dashboard"
WEBHOOKS_PAGE = "Developers > Webhooks in Stripe's dashboard"
SENDS_NOTHING = ("console", "dummy", "filebased", "locmem")


@dataclass(frozen=True)
class Finding:
    check: str
    found: str
    # Empty if nothing is wrong.
    mend: str = ""


def examine(*, mail_to: str = "") -> Iterator[Finding]:
    yield (database := _database())
    if database.mend:
        for check in ("stripe", "webhook", "mail", "workers"):
            yield Finding(check, "Not checked.", "Mend the database first.")
        return
    yield (stripe := _stripe())
    if stripe.mend:
        yield Finding("webhook", "Not checked.", "Mend the connection to Stripe first.")
    else:
        yield _webhook()
    yield _mail(mail_to)
    yield _workers()


def _database() -> Finding:
    try:
        # Not through the pool, which would wait, and then not say why.
        with psycopg.connect(**connection.get_connection_params()) as plain:
            version = plain.info.server_version // 10_000
    except psycopg.OperationalError as error:
        why = str(error).splitlines()[0]
        return Finding("database", why, "Start PostgreSQL, or correct DATABASE_URL.")
    if version < OLDEST_VERSION:
        return Finding(
            "database", f"PostgreSQL {version}.", f"Upgrade to {OLDEST_VERSION} or later."
        )
    if problem := connection_limits.shortfall():
        return Finding("database", "It allows too few connections.", problem)
    executor = MigrationExecutor(connection)
    if waiting := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return Finding(
            "database", f"Migrations to apply: {len(waiting)}.", "Run `nextbag migrate`."
        )
    if (shop := Shop.load()).is_copy:
        return Finding(
            "database",
            f"It came from {shop.site_url}, so this site charges and mails nobody.",
            f"If the shop has moved here for good, run `nextbag confirm_site {settings.SITE_URL}`.",
        )
    return Finding("database", f"PostgreSQL {version}, fully migrated.")


def _stripe() -> Finding:
    if not settings.PROVIDER_KEY.startswith(("sk_", "rk_")):
        found = "STRIPE_SECRET_KEY is not a secret key, which starts with sk_ or rk_."
        return Finding("stripe", found, f"Copy one from {KEYS_PAGE}.")
    match gateway.list_events(since=int(clock.now().timestamp())):
        case Unknown("bad_api_key", detail):
            mend = f"Copy it again from {KEYS_PAGE}, and check a restricted one's permissions."
            return Finding("stripe", f"The key was refused ({detail}).", mend)
        case Unknown() as failure:
            host = settings.PROVIDER_API_BASE or "api.stripe.com"
            mend = "Check that this host can reach it, and look at status.stripe.com."
            return Finding("stripe", f"{host} gave no answer ({failure}).", mend)
    if settings.LIVE:
        return Finding("stripe", "The key works, in live mode: real cards are charged.")
    mode = "with Nextbag's sandbox" if settings.SANDBOX else "in test mode"
    return Finding("stripe", f"The key works, {mode}: no real card is charged.")


def _webhook() -> Finding:
    url, endpoints = settings.SITE_URL + webhooks.PATH, gateway.list_endpoints()
    if isinstance(endpoints, Unknown):
        mend = "Let a restricted key read webhook endpoints, or try again."
        return Finding("webhook", f"Stripe did not list the endpoints ({endpoints}).", mend)
    findings = [_endpoint(endpoint) for endpoint in endpoints if endpoint.url == url]
    if not findings:
        others = ", ".join(endpoint.url for endpoint in endpoints) or "none"
        return Finding(
            "webhook",
            f"Stripe has no endpoint for {url}. It has: {others}.",
            f"Add it under {WEBHOOKS_PAGE}, with API version {gateway.API_VERSION}, put its "
            f"secret in STRIPE_WEBHOOK_SECRET, and select {', '.join(gateway.EVENT_TYPES)}.",
        )
    best = min(findings, key=lambda finding: bool(finding.mend))
    latest = readings.webhooks(clock.now())
    if not best.mend and latest.failed == latest.total > 0:
        return Finding(
            "webhook",
            f"None of the latest {latest.total} events came by webhook.",
            f"Compare STRIPE_WEBHOOK_SECRET with the endpoint's under {WEBHOOKS_PAGE}, which "
            "shows the failed deliveries too.",
        )
    return best


def _endpoint(endpoint: Endpoint) -> Finding:
    if not endpoint.enabled:
        return Finding("webhook", "The endpoint is disabled.", f"Enable it under {WEBHOOKS_PAGE}.")
    if endpoint.api_version != gateway.API_VERSION:
        return Finding(
            "webhook",
            f"The endpoint sends API version {endpoint.api_version or 'of the account'}.",
            f"A version can't be changed: add the endpoint again with {gateway.API_VERSION}, add "
            "its secret to STRIPE_WEBHOOK_SECRET, and delete the old one.",
        )
    missing = [name for name in gateway.EVENT_TYPES if endpoint.events.isdisjoint({name, "*"})]
    if missing:
        mend = f"Under {WEBHOOKS_PAGE}, also select {', '.join(missing)}."
        return Finding("webhook", f"The endpoint lacks {len(missing)} of its events.", mend)
    return Finding("webhook", f"{endpoint.url} has its events, in {endpoint.api_version}.")


def _mail(to: str) -> Finding:
    if settings.EMAIL_BACKEND.split(".")[-2] in SENDS_NOTHING and not settings.SANDBOX:
        mend = "Set EMAIL_URL to a mail server or a provider: see docs/configuration.md."
        return Finding("mail", "EMAIL_URL sends nothing, so no customer can sign in.", mend)
    try:
        if to:
            words = f"Mail from {settings.SITE_URL} arrives."
            shop_mail.send_unrecorded(Shop.load(), to=to, subject="A test", text=words, html=words)
        else:
            with mail.get_connection():
                pass
    except Exception as error:  # each backend has errors of its own
        mend = "Correct EMAIL_URL, or the provider's ANYMAIL_ key and its verified sender."
        return Finding("mail", f"{type(error).__name__}: {error}", mend)
    if to:
        return Finding("mail", f"A test message to {to} was accepted.")
    if settings.EMAIL_BACKEND.split(".")[-2] == "smtp":
        return Finding("mail", "The server let us in. To send a test: --mail-to ADDRESS")
    return Finding("mail", "It is set up, but was not tried. To send a test: --mail-to ADDRESS")


def _workers() -> Finding:
    states = [worker.state for worker in heartbeats.workers()]
    if "running" not in states:
        return Finding("workers", "None is running, so nothing renews.", "Start `nextbag worker`.")
    if dead := states.count("dead"):
        mend = "Start it again or, if it is gone for good, run `nextbag alerts forget-workers`."
        return Finding("workers", f"{dead} stopped without being asked to.", mend)
    return Finding("workers", f"{states.count('running')} running.")
