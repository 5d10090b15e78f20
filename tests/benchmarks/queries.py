"""What each compiled query saves a renewal, timed in this process against its plain queryset."""

import time
from collections import Counter
from functools import partial
from unittest import mock

from django.conf import settings

from billing import event_handlers
from billing.ops.db.compiled import Compiled
from billing.ops.messages import outbox
from billing.sandbox.control import Sandbox
from subscriptions.lifecycle import renewals
from subscriptions.models import Subscription
from tests.benchmarks import copies
from tests.benchmarks.result import Result
from tests.shop import ShopDriver
from tests.waiting import eventually

WAYS = {"compiled": Compiled.all, "plain": lambda query, *values: list(query.build(*values))}
WHOLE = "A renewal, with its events and receipt"


def measure(stack, size):
    """Everyone renews three times: once to warm up, and then once each way."""
    stack.crash("worker")
    shop = ShopDriver(Sandbox(settings.PROVIDER_API_BASE))
    shop.sandbox.set_rate_limits(None, None)
    for n in range(size):
        copies.subscriber(shop.sandbox, copies.tag(n))
    _morning(shop, WAYS["compiled"])
    seconds = {way: _morning(shop, read) for way, read in WAYS.items()}
    return [
        Result.noted(f"{name}: {way}, in ms", seconds[way][name] * 1000 / size)
        for name, _ in seconds["plain"].most_common()
        for way in WAYS
    ]


def _morning(shop, read):
    """Renew everyone on this thread. Returns the processor's seconds, by query."""
    seconds = Counter()

    def timed(name, action):
        began = time.thread_time()
        result = action()
        seconds[name] += time.thread_time() - began
        return result

    def timed_read(query, *values):
        name = f"{query.build.__module__}, {query._plan[0].query.model.__name__}"
        return timed(name, partial(read, query, *values))

    eventually(lambda: not shop.sandbox.webhooks_pending(), seconds=60)
    shop.run_until_idle()
    shop.jump_to(Subscription.objects.earliest("renews_on").renews_on)
    shop.run("provider")
    for chore in (renewals.RENEW, event_handlers.PROCESS, outbox.DELIVER):
        eventually(lambda: not shop.sandbox.webhooks_pending(), seconds=60)
        ids = list(chore.rows().values_list("pk", flat=True))
        assert ids, f"{chore.name} has nothing to do"
        with mock.patch.object(Compiled, "all", timed_read):
            for pk in ids:
                timed(WHOLE, partial(chore.work, pk))
    return seconds
