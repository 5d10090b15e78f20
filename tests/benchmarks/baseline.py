"""The usual design: a task for each renewal, eight workers, and one call in the transaction.

It writes no invoice and sends no mail, which flatters it.
"""

import os
import sys
import time

import stripe
from django.conf import settings
from django.db import transaction
from django_q.tasks import async_task

from config.processes import Child, wait_until
from subscriptions.models import Subscription
from tests.benchmarks import usage

SECONDS = 60
TASKS = 1000


@transaction.atomic
def renew(subscription_id):
    subscription = Subscription.objects.select_for_update().get(pk=subscription_id)
    api = stripe.StripeClient(
        settings.PROVIDER_KEY, base_addresses={"api": settings.PROVIDER_API_BASE}
    )
    card = {
        "customer": subscription.card.stripe_customer_id,
        "payment_method": subscription.card.stripe_id,
    }
    api.v1.payment_intents.create(
        {"amount": 2300, "currency": "usd", "confirm": True, "off_session": True, **card}
    )
    subscription.renews_on = subscription.schedule.after(subscription.renews_on)
    subscription.save()


def sample(sandbox, latency, logs):
    """Returns its renewals a second, and its megabytes."""
    print("Sampling the baseline...", file=sys.stderr)
    sandbox.set_rate_limits(100, 25)
    sandbox.set_latency(latency)
    for pk in Subscription.objects.order_by("pk").values_list("pk", flat=True)[:TASKS]:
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
        megabytes = usage.megabytes(cluster.process.pid)
        paid = [call for call in calls() if call["status"] == 200]
    finally:
        cluster.stop(patience=0)
    return len(paid) / (
        max(call["at"] + call["seconds"] for call in paid) - paid[0]["at"]
    ), megabytes
