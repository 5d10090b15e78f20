"""Each `nextbag worker` keeps a row fresh, so that any process can tell which have stopped."""

import os
import socket
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from django.db.models import F
from django.db.models.functions import Now

from billing.ops.models import Heartbeat

BEAT_SECONDS = 5
SILENT_AFTER = timedelta(seconds=45)
KEPT = timedelta(days=7)


@dataclass(frozen=True)
class Worker:
    name: str
    # "stopped" was on purpose, or has been made good. "dead" has not.
    state: Literal["running", "stopped", "dead"]
    silent_seconds: int


class Pulse:
    """Keeps this process's row fresh."""

    def __init__(self) -> None:
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._row = Heartbeat.objects.none()
        self._beat_at = float("-inf")

    def beat(self) -> None:
        if time.monotonic() - self._beat_at < BEAT_SECONDS:
            return
        if not self._row.update(beat_at=Now(), stopped=False):
            Heartbeat.objects.filter(beat_at__lt=Now() - KEPT).delete()
            pk = Heartbeat.objects.create(name=self._name).pk
            # After a restore under a running worker, the id alone could be another's.
            self._row = Heartbeat.objects.filter(pk=pk, name=self._name)
        self._beat_at = time.monotonic()

    def stop(self) -> None:
        self._row.update(beat_at=Now(), stopped=True)


def workers() -> tuple[Worker, ...]:
    """List the workers, the latest to beat first. Each start makes good one earlier death."""
    rows = Heartbeat.objects.annotate(silence=Now() - F("beat_at")).order_by("-beat_at")
    starts = sorted(row.started_at for row in rows)
    found = []
    for row in rows:
        state: Literal["running", "stopped", "dead"] = "dead"
        if row.stopped:
            state = "stopped"
        elif row.silence < SILENT_AFTER:
            state = "running"
        elif starts and starts[-1] > row.beat_at:
            starts.pop()
            state = "stopped"
        found.append(Worker(row.name, state, max(int(row.silence.total_seconds()), 0)))
    return tuple(found)


def forget_dead() -> int:
    """Mark dead workers as stopped, when they are not coming back. Returns how many there were."""
    dead = [worker.name for worker in workers() if worker.state == "dead"]
    Heartbeat.objects.filter(name__in=dead, beat_at__lte=Now() - SILENT_AFTER).update(stopped=True)
    return len(dead)
