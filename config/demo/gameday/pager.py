"""A stand-in for PagerDuty's Events API v2, on loopback."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from config.demo.gameday.records import UrgentAlert

ROUTING_KEY = "0" * 32


class Pager(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received: list[UrgentAlert] = []
        # The settings with which a shop sends its urgent alerts here.
        self.variables = {
            "NEXTBAG_PAGERDUTY_KEY": ROUTING_KEY,
            "NEXTBAG_PAGERDUTY_URL": f"http://127.0.0.1:{self.server_port}/v2/enqueue",
        }


class _Handler(BaseHTTPRequestHandler):
    server: Pager

    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        payload = event.get("payload", {})
        if event["event_action"] == "trigger" and payload["severity"] == "critical":
            self.server.received.append(UrgentAlert(time.time(), payload["summary"]))
        self.send_response(202)
        self.end_headers()
        self.wfile.write(
            json.dumps({"status": "success", "dedup_key": event["dedup_key"]}).encode()
        )

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def listening() -> Iterator[Pager]:
    with Pager() as pager:
        threading.Thread(target=pager.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield pager
        finally:
            pager.shutdown()
