"""A new buyer every 2 s, however slowly the shop answers. Three in four pay, and come back."""

import threading
import time
from contextlib import contextmanager
from itertools import count

from billing.ops.db import threads
from config.demo.gameday import buyers
from config.demo.gameday.browser import Browser
from tests.benchmarks.result import Result

EVERY_SECONDS = 2


class Shoppers:
    def __init__(self, url, sandbox):
        self._url, self._sandbox = url, sandbox
        self._visits = []

    @contextmanager
    def arriving(self):
        stop, began = threading.Event(), time.monotonic()

        def let_in():
            for number in count():
                if stop.wait(max(began + number * EVERY_SECONDS - time.monotonic(), 0)):
                    return
                self._visits.append(pool.submit(self._buy, number))

        with threads.Pool(100) as pool:
            door = pool.submit(let_in)
            try:
                yield
            finally:
                stop.set()
                door.result()

    def results(self):
        waits = [visit.result() for visit in self._visits]
        served = [wait for wait in waits if wait is not None]
        return [
            Result.noted("buyers", len(waits)),
            Result.exactly("buyers refused", len(waits) - len(served), 0),
            Result.noted("a buyer's longest wait for a checkout, in s", max(served, default=0)),
        ]

    def _buy(self, number):
        """The longest wait for a checkout, or None if the buyer was turned away."""
        answers, pays = [], number % 4 != 3
        purchase = buyers.check_out(
            Browser(self._url, answers, {}),
            self._sandbox,
            f"buyer{number}@example.com",
            pays=pays,
            returns=True,
            patience=None,
        )
        if not purchase or purchase.payments != pays or any(answer.failed for answer in answers):
            return None
        return max(answer.seconds for answer in answers)
