"""What the web process tells a monitor.

All of it is read at the time of asking, so it stays true when workers are dead, and each probe has
an answer for a database that is down.
"""

from collections.abc import Iterator
from dataclasses import asdict

import psycopg
import structlog
from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest

from billing.ops.alerts import lifecycle
from billing.ops.db import pool_waits
from billing.ops.jobs import heartbeats
from billing.ops.models import Alert, Shop
from billing.ops.web.middleware import View
from subscriptions.operations.monitoring import metrics, readings, watch

PATIENCE_SECONDS = 3
NO_STORE = {"Cache-Control": "no-store"}

log = structlog.get_logger(__name__)


def healthz(request: HttpRequest) -> HttpResponse:
    """Tell a load balancer whether this process can serve pages."""
    if not _database_answers():
        return answer("database unreachable", status=503)
    return answer("ok", status=200)


def statusz(request: HttpRequest) -> HttpResponse:
    """Tell an uptime monitor whether the whole shop is working."""
    trusted = _has_token(request)
    problems, details = ["database_down"], {}
    try:
        if _database_answers():
            details = _details() if trusted else {}
            problems = list(_problems())
    except Error as error:
        log.error("status_unread", error=str(error))
    told = {"problems": problems, **details} if trusted else {}
    return answer("failing" if problems else "ok", status=503 if problems else 200, **told)


def _problems() -> Iterator[str]:
    if Shop.load().is_copy:
        yield "unconfirmed_copy"
    states = {worker.state for worker in heartbeats.workers()}
    if "dead" in states or "running" not in states:
        yield "worker_stopped"
    if not watch.is_kept():
        yield "alerts_unwatched"
    if lifecycle.still_open().filter(severity=Alert.Severity.URGENT).exists():
        yield "page_open"


def _details() -> dict[str, object]:
    alerts = lifecycle.still_open().values("name", "severity", "summary", "opened_at")
    return {"alerts": list(alerts), "readings": asdict(readings.read())}


class _Scrape:
    def collect(self) -> list[Metric]:
        found: list[Metric] = []
        try:
            if _database_answers():
                found = list(metrics.collect())
        except Error as error:
            log.error("metrics_unread", error=str(error))
        return [metrics.gauge("database_up", "Whether it could be read.", bool(found)), *found]


def prometheus(request: HttpRequest) -> HttpResponse:
    if not settings.MONITORING_TOKEN:
        return answer("off until NEXTBAG_MONITORING_TOKEN is set", status=404)
    if not _has_token(request):
        refusal = answer("send the token as Authorization: Bearer", status=401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    return HttpResponse(generate_latest(_Scrape()), CONTENT_TYPE_PLAIN_0_0_4, headers=NO_STORE)


PROBES = {"/healthz": healthz, "/statusz": statusz, "/metrics": prometheus}


def answer_probes(get_response: View) -> View:
    """Answer ahead of other middleware, which needs the database, a known host name and HTTPS."""

    def middleware(request: HttpRequest) -> HttpResponse:
        pool_waits.watch()
        return PROBES.get(request.path, get_response)(request)

    return middleware


def _database_answers() -> bool:
    try:
        # Straight from the pool, which checks the connection, so as to wait less than a page does.
        pool = connection.pool  # type: ignore[attr-defined]
        pool.open()
        pool.putconn(pool.getconn(timeout=PATIENCE_SECONDS))
    except psycopg.Error:
        return False
    return True


def _has_token(request: HttpRequest) -> bool:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    wanted = settings.MONITORING_TOKEN
    return bool(wanted) and scheme.lower() == "bearer" and constant_time_compare(token, wanted)


def answer(state: str, *, status: int, **details: object) -> HttpResponse:
    return JsonResponse({"status": state, **details}, status=status, headers=NO_STORE)
