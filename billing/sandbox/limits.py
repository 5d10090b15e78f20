"""Stripe's live-mode rate limits, in real time."""

import threading
import time

OVERALL = 100
PER_ENDPOINT = 25


class RateLimits:
    """Token buckets that hold one second's calls, so a steady rate passes despite jitter."""

    def __init__(self, overall: int | None = OVERALL, endpoint: int | None = PER_ENDPOINT) -> None:
        self._overall = overall
        self._endpoint = endpoint
        self._lock = threading.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    def exceeded(self, operation: str) -> str | None:
        """Count a call, or name the limit that refuses it. A refused call uses nothing up."""
        with self._lock:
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
