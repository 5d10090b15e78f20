"""Stripe's live-mode limits, in real time: calls a second, and requests in progress."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

OVERALL = 100
PER_ENDPOINT = 25
IN_PROGRESS = 50


class RateLimits:
    """Admits or refuses each call. A limit of None is no limit.

    The rates are token buckets that hold one second's calls, so that jitter does no harm.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self.change(OVERALL, PER_ENDPOINT, IN_PROGRESS)

    def change(self, overall: int | None, endpoint: int | None, in_progress: int | None) -> None:
        with self._lock:
            self._overall, self._endpoint, self._in_progress = overall, endpoint, in_progress
            self._buckets: dict[str, tuple[float, float]] = {}

    @contextmanager
    def admit(self, operation: str) -> Iterator[str | None]:
        """Count a call as in progress, or name the limit that refuses it.

        A refused call uses nothing up. One whose client has gone keeps its place until it ends.
        """
        with self._lock:
            refusal = self._exceeded(operation)
            self._running += refusal is None
        try:
            yield refusal
        finally:
            with self._lock:
                self._running -= refusal is None

    def _exceeded(self, operation: str) -> str | None:
        if self._in_progress is not None and self._running >= self._in_progress:
            return "global-concurrency"
        now = time.monotonic()
        spent = {}
        for bucket, rate in (("global", self._overall), (operation, self._endpoint)):
            if rate is None:
                continue
            tokens, counted_at = self._buckets.get(bucket, (rate, now))
            tokens = min(rate, tokens + (now - counted_at) * rate)
            if tokens < 1:
                return "global-rate" if bucket == "global" else "endpoint-rate"
            spent[bucket] = (tokens - 1, now)
        self._buckets.update(spent)
        return None
