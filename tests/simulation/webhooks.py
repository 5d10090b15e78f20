"""Carries the sandbox's events to the real view: late, doubled, out of order or not at all."""

from math import inf

from django.test import Client

from billing.gateway.records import EVENT_TYPES

# For each fate, after how many steps each copy arrives.
FATES = {"on time": [0], "late": [3], "very late": [15], "doubled": [0, 1], "lost": []}
WEIGHTS = [3, 1, 1, 1, 4]


class Webhooks:
    def __init__(self, world):
        self.world = world
        self._client = Client()
        self._mark = 0
        self._on_the_way = []

    def deliver(self, *, everything=False):
        world = self.world
        events, self._mark = world.records("event", after=self._mark), world.mark()
        for event in events:
            if event["type"] in EVENT_TYPES:
                [fate] = world.dice.choices(list(FATES), WEIGHTS)
                world.counts[f"webhook {fate}"] += 1
                self._on_the_way += [(world.step + delay, event) for delay in FATES[fate]]
        now = inf if everything else world.step
        arriving = [copy for copy in self._on_the_way if copy[0] <= now]
        self._on_the_way = [copy for copy in self._on_the_way if copy[0] > now]
        world.dice.shuffle(arriving)
        for _, event in arriving:
            world.note("webhook", f"{event['type']} {event['data']['object']['id']}")
            assert world.shop.deliver(self._client, event).status_code == 200
