"""Portal requests and checkouts at fixed rates, however slowly the shop answers."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import count, cycle

from billing.sandbox.control import Sandbox
from config.demo.gameday import buyers, visits
from config.demo.gameday.browser import Browser, Request
from config.demo.gameday.cast import Subscriber
from config.demo.gameday.records import Answer, Change, Purchase, Write
from config.demo.gameday.visits import Visit
from config.demo.terminal import DemoError

# Each visit is a change, of five requests at most, so this makes four writes a second.
PORTAL_RATE = 20
CHECKOUT_EVERY = 2 * PORTAL_RATE  # in portal requests
LEAVER_EVERY = 5  # in visits


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `work` on a thread during the block. It is given an event that tells it to stop."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=[stop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
    thread.join()


@dataclass
class _Guest:
    """A visit that is under way, and its next request."""

    browser: Browser
    visit: Visit
    request: Request
    subscriber: Subscriber | None


class Traffic:
    def __init__(
        self,
        url: str,
        sandbox: Sandbox,
        subscribers: list[Subscriber],
        *,
        renews_on: date,
        grinds: list[str],
        buyers_return: bool,
        most_waiting: int,
        checkouts: bool = True,
        buyers_patience: float | None = None,
    ) -> None:
        self.answers: list[Answer] = []
        self.writes: list[Write] = []
        self.purchases: list[Purchase] = []
        # Each skips or cancels when a turn comes, and is not seen again.
        self.leavers: deque[Subscriber] = deque()
        self._url, self._sandbox, self.renews_on = url, sandbox, renews_on
        # Each begins with the first grind, and asking for the one that they have would be no write.
        self._next_grinds = {each.id: cycle([*grinds[1:], grinds[0]]) for each in subscribers}
        self._most_waiting, self._checkouts = most_waiting, checkouts
        self._buyers_return, self._buyers_patience = buyers_return, buyers_patience
        self._onlookers = cycle(subscribers)
        self._at_home = deque(subscribers)
        self._ready: deque[_Guest] = deque()
        self._visits, self._left, self._buyers = count(), count(), count()
        self._threads: list[threading.Thread] = []
        self._mishaps: list[Exception] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with in_background(self._beat):
            yield
        while self._threads or self._ready:  # visits that have begun are seen through
            while self._ready:
                self._start(partial(self._step, self._ready.popleft(), time.time()))
            self._threads.pop().join()
        if self._mishaps:
            raise DemoError(f"A customer could not use a page: {self._mishaps[0]!r}")

    def _beat(self, stop: threading.Event) -> None:
        began, next_checkout = time.time(), 0
        for tick in count():
            due_at = began + tick / PORTAL_RATE
            if stop.wait(max(due_at - time.time(), 0)):
                return
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            if len(self._threads) >= self._most_waiting:
                continue
            guest = self._ready.popleft() if self._ready else self._next_guest()
            self._start(partial(self._step, guest, due_at))
            if self._checkouts and tick >= next_checkout:
                next_checkout = tick + CHECKOUT_EVERY
                self._start(self._check_out)

    def _next_guest(self) -> _Guest:
        number = next(self._visits)
        subscriber = None
        if self.leavers and number % LEAVER_EVERY == 0:
            who = self.leavers.popleft()
            visit = self._change(who, "cancel" if next(self._left) % 2 else "skip")
        elif self._at_home:
            who = subscriber = self._at_home.popleft()
            if number % 2:
                visit = self._change(who, "grind", next(self._next_grinds[who.id]))
            else:
                visit = self._change(who, "address", f"{number + 1} Changed Street")
        else:
            # Everyone is waiting for a page, and the rate holds all the same.
            who, visit = next(self._onlookers), visits.look()
        browser = Browser(self._url, self.answers, dict(who.cookies))
        return _Guest(browser, visit, next(visit), subscriber)

    def _change(self, who: Subscriber, change: Change, value: str = "") -> Visit:
        return visits.make_change(who, change, value, self.renews_on, self.writes)

    def _step(self, guest: _Guest, due_at: float) -> None:
        try:
            guest.request = guest.visit.send(guest.browser.send(guest.request, "portal", due_at))
        except StopIteration:
            if guest.subscriber:
                self._at_home.append(guest.subscriber)
        else:
            self._ready.append(guest)

    def _check_out(self) -> None:
        number = next(self._buyers)
        purchase = buyers.check_out(
            Browser(self._url, self.answers, {}),
            self._sandbox,
            f"buyer{number}.{self.renews_on}@example.com",
            pays=number % 4 != 3,
            returns=self._buyers_return,
            patience=self._buyers_patience,
        )
        if purchase:
            self.purchases.append(purchase)

    def _start(self, action: Callable[[], None]) -> None:
        def run() -> None:
            try:
                action()
            except Exception as mishap:
                self._mishaps.append(mishap)

        self._threads.append(thread := threading.Thread(target=run, daemon=True))
        thread.start()
