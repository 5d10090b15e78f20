"""What the actors, the faults and the checks of one run share."""

import random
from collections import Counter

from structlog.contextvars import get_contextvars

from billing.ops import clock
from subscriptions.models import Subscription
from tests.simulation.promises import Promises


class World:
    def __init__(self, *, seed, size, shop, time, store):
        self.dice = random.Random(seed)
        self.size = size
        self.shop, self.sandbox, self.time = shop, shop.sandbox, time
        self.store = store
        self.step = 0
        self.counts = Counter()
        self.history = []
        self.promises = Promises(self)
        # Hosted pages that were left open in a browser.
        self.tabs = []
        # For each charge that is refunded, or under dispute: since which step.
        self.refunded, self.disputed = {}, {}

    def note(self, what, detail=""):
        self.counts[what] += 1
        line = f"{self.step:4} {clock.now():%Y-%m-%d %H:%M:%S} {what} {detail}"
        self.history.append(line.rstrip())

    def chance(self, probability):
        return self.dice.random() < probability

    def pick(self, options):
        """One of them, or None. A query is put in order first."""
        options = list(options.order_by("pk") if hasattr(options, "order_by") else options)
        return self.dice.choice(options) if options else None

    def subscription(self, **filters):
        """One that has not ended. In the middle of a payment, it is the one being paid for."""
        live = Subscription.objects.exclude(state="expired").filter(**filters)
        in_hand = get_contextvars().get("subscription")
        return (in_hand and live.filter(public_id=in_hand).first()) or self.pick(live)

    def records(self, kind, after=0):
        """The sandbox's own objects of one kind, oldest first, made after a `mark`."""
        return self.store.select(kind, [("seq > ?", [after])])

    def mark(self):
        return self.store.run("SELECT coalesce(max(seq), 0) FROM objects")[0][0]
