"""The usual design: a task for each renewal, eight workers, and one call in the transaction.

It keeps the same books and sends the same receipt. It has no events, calendar or alerts.
"""

import os
import sys
import time

import stripe
from django.conf import settings
from django_q.tasks import async_task

from billing.invoicing import invoices
from billing.ops.messages import outbox
from billing.ops.models import OutboxMessage, Shop
from config.demo.advance import set_clock
from config.worker.processes import Child, wait_until
from subscriptions.lifecycle import renewals
from subscriptions.lifecycle.records import Records
from subscriptions.locks import locked_subscription
from subscriptions.models import Subscription
from tests.benchmarks import usage

SECONDS = 60
TASKS = 200


def renew(subscription_id):
    api = stripe.StripeClient(
        settings.PROVIDER_KEY, base_addresses={"api": settings.PROVIDER_API_BASE}
    )
    with locked_subscription(subscription_id) as subscription:
        shop, card = Shop.load(), subscription.card
        invoice = renewals.begin_period(Records(shop, subscription))
        payer = {"customer": card.stripe_customer_id, "payment_method": card.stripe_id}
        price = {"amount": invoice.total, "currency": "usd"}
        api.v1.payment_intents.create({"confirm": True, "off_session": True, **price, **payer})
        invoices.mark_paid(shop, invoice)
    receipt = f"receipt:{subscription.public_id}:{invoice.public_id}"
    outbox.deliver(OutboxMessage.objects.get(key=receipt).pk)


def sample(sandbox, latency, logs):
    """Returns its renewals a second, and its megabytes."""
    print("Sampling the baseline...", file=sys.stderr)
    sandbox.set_live_limits()
    sandbox.set_latency(latency)
    shop, due = Shop.load(), Subscription.objects.order_by("pk")
    set_clock(shop.renewals_begin_at(due.first().renews_on))
    for pk in due.values_list("pk", flat=True)[:TASKS]:
        async_task(f"{__name__}.renew", pk)
    began_at = time.time()

    def calls():
        return [call for call in sandbox.calls("create") if call["at"] > began_at]

    cluster = Child(
        [sys.executable, "-m", "django", "qcluster", "--skip-checks"],
        log=logs / "baseline.log",
        env=os.environ | {"DJANGO_SETTINGS_MODULE": f"{__package__}.baseline_settings"},
    )
    try:
        assert wait_until(calls, seconds=60), cluster.last_words()
        time.sleep(SECONDS)
        assert "Traceback" not in cluster.log.read_text(), cluster.last_words()
        megabytes = usage.megabytes(cluster.process.pid)
        paid = [call for call in calls() if call["status"] == 200]
    finally:
        cluster.stop(patience=0)
    return len(paid) / (
        max(call["at"] + call["seconds"] for call in paid) - paid[0]["at"]
    ), megabytes
