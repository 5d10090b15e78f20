"""Signed webhook delivery, from a queue that survives a restart. It runs on real time.

Events go to the target that the sandbox was given, and to each endpoint made through the API whose
address is on loopback. A delivery is named by its event's id and, for an endpoint, a space and
that endpoint's id.
"""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from stripe import WebhookSignature

from billing.sandbox.state.errors import ApiError
from billing.sandbox.state.store import PRIVATE, Json, Store

ENDPOINT = "webhook_endpoint"
SENDERS = 4
BATCH = 100
TIMEOUT = 10
RETRY_WAITS = (0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300)
# To be reversed, events must first gather: until a pause this long, or the oldest has waited 2 s.
REVERSE_PAUSE = 0.3
REVERSE_LONGEST_WAIT = 2
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class WebhookFaults:
    delay: float = 0
    duplicate: bool = False
    reverse: bool = False
    lose: bool = False


class Webhooks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._wake = threading.Event()
        self._stopped = False
        self.faults = WebhookFaults()
        self.target: list[str] | None = store.setting("webhook", None)

    def set_target(self, url: str | None, secret: str) -> None:
        if url is None:
            self._store.run("DELETE FROM deliveries WHERE event NOT LIKE '% %'")
        elif not _is_loopback_http(url):
            raise ApiError("The webhook URL must be http:// on 127.0.0.1, localhost or [::1].")
        elif not secret:
            raise ApiError("A webhook URL needs a secret to sign with.")
        self.target = [url, secret] if url else None
        self._store.set_setting("webhook", self.target)

    def enqueue(self, event_id: str) -> None:
        if self.faults.lose:
            return
        deliveries = [event_id] if self.target else []
        for endpoint in filter(_target_of, self._store.select(ENDPOINT)):
            event = self._store.get("event", event_id)
            if not {"*", event["type"]}.isdisjoint(endpoint["enabled_events"]):
                deliveries.append(f"{event_id} {endpoint['id']}")
        for delivery in deliveries:
            self._store.run("INSERT INTO deliveries VALUES (?, ?, 0)", delivery, time.time())
            self._wake.set()

    def pending(self) -> int:
        return int(self._store.run("SELECT count(*) FROM deliveries")[0][0])

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def deliver_until_stopped(self) -> None:
        with ThreadPoolExecutor(SENDERS, "sandbox-webhook") as senders:
            while not self._stopped:
                self._wake.clear()
                faults = self.faults
                batch = self._due(faults)
                if not batch:
                    self._wake.wait(0.1)
                    continue
                copies = [event for event, _ in batch for _ in range(2 if faults.duplicate else 1)]
                sent = list((map if faults.reverse else senders.map)(self._send, copies))
                delivered = {event for event, ok in zip(copies, sent, strict=True) if ok}
                self._record(batch, delivered)

    def _due(self, faults: WebhookFaults) -> list[tuple[str, int]]:
        now = time.time() - faults.delay
        if not faults.reverse:
            query = "SELECT event, tries FROM deliveries WHERE due <= ? ORDER BY due LIMIT ?"
            return self._store.run(query, now, BATCH)
        query = "SELECT min(due), max(due) FROM deliveries WHERE due <= ?"
        [(oldest, newest)] = self._store.run(query, now)
        if not oldest or (now - newest < REVERSE_PAUSE and now - oldest < REVERSE_LONGEST_WAIT):
            return []
        query = "SELECT event, tries FROM deliveries WHERE due <= ? ORDER BY rowid DESC LIMIT ?"
        return self._store.run(query, now, BATCH)

    def _record(self, batch: list[tuple[str, int]], delivered: set[str]) -> None:
        with self._store.transaction():
            for event, tries in batch:
                if event in delivered or tries >= len(RETRY_WAITS):
                    self._store.run("DELETE FROM deliveries WHERE event = ?", event)
                elif not self._stopped:
                    self._store.run(
                        "UPDATE deliveries SET tries = tries + 1, due = ? WHERE event = ?",
                        *(time.time() + RETRY_WAITS[tries], event),
                    )

    def _send(self, delivery: str) -> bool:
        """Post one event. Returns True if it was received, or its endpoint is no longer on."""
        event_id, _, endpoint_id = delivery.partition(" ")
        target = _target_of(self._store.load(endpoint_id)) if endpoint_id else self.target
        if target is None:
            return True
        event = self._store.load(event_id)
        if self._stopped or event is None:
            return False
        url, payload = urlsplit(target[0]), json.dumps(event)
        headers = {
            "Content-Type": "application/json; charset=utf-8",
            "Stripe-Signature": WebhookSignature.generate_signature_header(payload, target[1]),
            "User-Agent": "Stripe/1.0 (sandbox)",
        }
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        try:
            # http.client follows no redirects and ignores proxy settings, which is what we want.
            with closing(HTTPConnection(url.netloc, timeout=TIMEOUT)) as connection:
                connection.request("POST", path, payload.encode(), headers)
                response = connection.getresponse()
                response.read(65_536)
                return 200 <= response.status < 300
        except (OSError, HTTPException, ValueError):
            return False


def _target_of(endpoint: Json | None) -> list[str] | None:
    """The address and the secret of an endpoint, if events are sent to it."""
    if endpoint is None or PRIVATE not in endpoint or endpoint["status"] != "enabled":
        return None
    url = endpoint["url"]
    return [url, endpoint[PRIVATE]["secret"]] if _is_loopback_http(url) else None


def _is_loopback_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = parts.username is None and parts.port != 0
    except ValueError:
        return False
    return plain and parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS
