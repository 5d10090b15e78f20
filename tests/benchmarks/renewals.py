"""A morning's renewals against a slow provider, with webhooks and mail on."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from config.demo.throwaway import empty_shop
from tests.benchmarks.result import Result

RENEWALS = 1000
LATENCY_SECONDS = 3.8
GIVE_UP_SECONDS = 600

CONNECTIONS = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND application_name = 'nextbag-renewals'
"""


def run():
    with empty_shop():
        return measure()


def measure():
    # These need Django, which is set up only once the shop is running.
    from django.conf import settings
    from django.db import connection

    from billing.models import Invoice
    from billing.sandbox.control import Sandbox
    from config.advance import run_until_idle, set_clock
    from subscriptions.monitoring.verify import verify
    from tests.shop import ShopDriver

    sandbox = Sandbox(settings.PROVIDER_API_BASE)
    shop = ShopDriver(sandbox)
    sandbox.set_rate_limits(None, None)
    shop.jump_to(shop.today() + timedelta(days=1))

    def sign_up(_):
        renews_on = shop.subscription().renews_on
        connection.close()
        return renews_on

    print(f"Signing up {RENEWALS} subscribers...", file=sys.stderr)
    with ThreadPoolExecutor(4) as pool:
        [renews_on] = set(pool.map(sign_up, range(RENEWALS)))
    morning = shop.settings.renewals_begin_at(renews_on)
    for before in (timedelta(days=7), timedelta(hours=1)):
        set_clock(morning - before)
        run_until_idle()

    print(f"Renewing them at {LATENCY_SECONDS} s a call...", file=sys.stderr)
    sandbox.set_rate_limits(100, 25)
    sandbox.set_latency(LATENCY_SECONDS)
    earlier_calls = len(sandbox.calls())
    set_clock(morning)
    most_connections = 0
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while (paid := Invoice.objects.filter(state="paid").count() - RENEWALS) < RENEWALS:
        if time.monotonic() > deadline:
            break
        with connection.cursor() as cursor:
            cursor.execute(CONNECTIONS)
            most_connections = max(most_connections, cursor.fetchone()[0])
        time.sleep(0.1)
    finished = time.time()

    calls = sandbox.calls()[earlier_calls:]
    sandbox.clear_faults()
    refused = sum(call["status"] == 429 for call in calls)
    return [
        Result("renewals paid", paid, str(RENEWALS), paid == RENEWALS),
        Result.at_most(
            "seconds from the first call to the last payment", finished - calls[0]["at"], 70
        ),
        Result.at_most("connections of the renewals cluster", most_connections, 10),
        Result.at_most("percent of calls answered 429", 100 * refused / len(calls), 1),
        Result.at_most("duplicate holds", sandbox.duplicate_holds(), 0),
        Result.at_most("violations found by verify", len(verify().violations), 0),
    ]
