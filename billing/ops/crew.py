"""Works rows on many threads, claiming only as many as there is room for."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Literal

import structlog
from django.db import connection
from django.db.models import QuerySet

from billing.ops import leases
from billing.ops.glance import glance
from billing.ops.models import Retried

# Set when the process is asked to stop: claim no more, and finish what is in flight.
stopping = threading.Event()
# Called from the claiming loop, to show a supervisor that it is alive.
on_beat: list[Callable[[], None]] = []

CLAIM_EVERY_SECONDS = 0.25

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Chore:
    """One kind of work: the rows that need it, most urgent first, and what to do with one."""

    name: str
    due: Callable[[], QuerySet[Any]]
    work: Callable[[int], None]

    def rows(self) -> QuerySet[Any]:
        rows = self.due()
        return rows.filter(set_aside_at=None) if issubclass(rows.model, Retried) else rows


@dataclass(frozen=True)
class Job:
    name: str
    cluster: Literal["renewals", "general", "alerts"]
    chores: tuple[Chore, ...]
    threads: int
    seconds: int = 30
    # Rows claimed faster than the provider takes them would only queue, in one burst of work.
    per_second: int = 1_000_000
    # While this is true, the job has no work.
    stopped: Callable[[], bool] = lambda: False

    def _chores(self) -> tuple[Chore, ...]:
        return () if self.stopped() else self.chores

    @glance()
    def waiting(self) -> bool:
        return any(leases.unclaimed(chore.rows()).exists() for chore in self._chores())

    @glance()
    def unfinished(self) -> bool:
        """Whether any work is left, counting what is in other hands or backing off."""
        return any(chore.rows().exists() for chore in self._chores())

    @glance()
    def _claim(self, room: int) -> list[tuple[Chore, int]]:
        claimed: list[tuple[Chore, int]] = []
        for chore in self._chores() if room else ():
            if left := room - len(claimed):
                claimed += [(chore, pk) for pk in leases.claim(chore.rows(), left)]
        return claimed

    def run(self) -> int:
        deadline = time.monotonic() + self.seconds
        worked = 0
        claimed_at = time.monotonic() - CLAIM_EVERY_SECONDS
        in_flight: set[Future[None]] = set()
        with ThreadPoolExecutor(self.threads, thread_name_prefix=self.name) as pool:
            while True:
                for beat in on_beat:
                    beat()
                if time.monotonic() < deadline and not stopping.is_set():
                    before, claimed_at = claimed_at, time.monotonic()
                    paced = math.ceil((claimed_at - before) * self.per_second)
                    for chore, pk in self._claim(min(self.threads - len(in_flight), paced)):
                        in_flight.add(pool.submit(_work, chore, pk))
                connection.close()
                if not in_flight:
                    return worked
                done, in_flight = wait(in_flight, CLAIM_EVERY_SECONDS)
                worked += len(done)


def _work(chore: Chore, pk: int) -> None:
    structlog.contextvars.clear_contextvars()
    structlog.contextvars.bind_contextvars(chore=chore.name)
    try:
        chore.work(pk)
    except Exception as error:
        log.exception("chore_failed")
        connection.close()
        # If this fails too, the row comes round again when its lease ends.
        row = chore.due().model._default_manager.get(pk=pk)
        if isinstance(row, Retried):
            leases.back_off(row, f"{type(error).__name__}: {error}")
    finally:
        connection.close()
