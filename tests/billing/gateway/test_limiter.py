"""These read the reservations in the database; they time nothing."""

from datetime import timedelta

import pytest
from django.db.models.functions import Now

from billing import gateway
from billing.gateway.calls import limiter
from billing.models import RateBucket
from billing.ops.db.prepared import FromNow
from billing.ops.jobs import leases
from tests.racing import at_once


def test_calls_on_many_connections_reserve_turns_one_after_another(shop, settings):
    settings.PROVIDER_ENDPOINT_RATE = 25
    bucket = RateBucket.objects.create(name="worker:intent.read", free_at=FromNow(3))
    bucket.refresh_from_db()

    at_once(*[lambda: gateway.read_intent("pi_any")] * 10)

    # Ten turns at 80% of 25 a second.
    taken = RateBucket.objects.get(pk=bucket.pk).free_at - bucket.free_at
    assert taken == timedelta(seconds=0.5)
    earliest = bucket.free_at.timestamp() - limiter.EARLY_SECONDS - 0.01
    assert min(call["at"] for call in shop.sandbox.calls()) >= earliest


@pytest.mark.parametrize("full", ["worker:intent.read", "worker:*"])
def test_a_full_queue_of_workers_is_not_joined_and_does_not_hold_up_a_customer(shop, full):
    RateBucket.objects.create(name=full, free_at=Now() + timedelta(minutes=5))

    assert gateway.read_intent("pi_any").reason == "rate_limited"
    assert shop.sandbox.calls() == []
    with gateway.customer_waiting():
        gateway.read_intent("pi_any")
    assert len(shop.sandbox.calls()) == 1


def test_backoff_doubles_with_jitter_up_to_a_ceiling():
    for tries, ceiling in [(1, 2), (5, 32), (12, 3600), (1000, 3600)]:
        waits = {leases.backoff_seconds(tries) for _ in range(50)}
        assert len(waits) > 1
        assert all(ceiling / 2 <= wait <= ceiling for wait in waits)
