"""Keeps the clusters running, and wakes a job as soon as it has work.

django-q2's schedules tick once a minute at best, which is too long for a customer to wait.
"""

import signal
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import structlog
from django.conf import settings
from django.db import Error, connection
from django_q.models import OrmQ

from billing.ops.db.poll_cache import one_poll
from billing.ops.jobs.heartbeats import Pulse
from billing.ops.jobs.runner import Job
from config.db import connections
from config.worker import memory, schedules
from config.worker.cluster import Cluster
from config.worker.processes import wait_until

TICK_SECONDS = 0.5
FINISH_SECONDS = 110  # how long calls in flight get after SIGTERM

log = structlog.get_logger(__name__)


class Supervisor:
    def __init__(self, jobs: Collection[Job], *, ready_file: Path | None = None) -> None:
        self._jobs = jobs
        self._ready_file = ready_file
        self._clusters: dict[str, Cluster] = {}
        self._pulse = Pulse()
        self._dead_queues: list[str] = []
        self._scheduled = self._ready = self._stopping = self._database_away = False

    def run(self) -> None:
        memory.share_one_heap()
        connections.go_without_pool()
        signal.signal(signal.SIGTERM, self._ask_to_stop)
        signal.signal(signal.SIGINT, self._ask_to_stop)
        try:
            for name in settings.CLUSTER_WORKERS:
                self._start(name)
            while not self._stopping:
                self._wake_jobs()
                self._replace_stuck_clusters()
                self._announce()
                time.sleep(TICK_SECONDS)
            # Before the wait for calls in flight, in which it would be taken for dead.
            with suppress(Error):
                self._pulse.stop()
        finally:
            self._stop()

    def _start(self, name: str) -> None:
        self._clusters[name] = Cluster(name, [job for job in self._jobs if job.cluster == name])
        log.info("cluster_started", cluster=name, pid=self._clusters[name].pid)

    def _wake_jobs(self) -> None:
        try:
            if not self._scheduled:
                schedules.install(self._jobs)
                self._scheduled = True
            self._pulse.beat()
            self._empty_dead_queues()
            queues = [cluster.queue_name for cluster in self._clusters.values()]
            queued = set(OrmQ.objects.filter(key__in=queues).values_list("id", flat=True))
            with one_poll():
                for cluster in self._clusters.values():
                    cluster.wake(queued)
        except Error as error:
            if not self._database_away:
                log.error("database_unavailable", error=str(error))
            self._database_away = True
            connection.close()
            for cluster in self._clusters.values():
                cluster.excuse()
        else:
            if self._database_away:
                log.info("database_back")
            self._database_away = False

    def _replace_stuck_clusters(self) -> None:
        for name, cluster in self._clusters.items():
            if not self._stopping and (reason := cluster.trouble()):
                log.error("cluster_restarting", cluster=name, reason=reason)
                self._kill(cluster)
                self._start(name)

    def _announce(self) -> None:
        if not self._ready and all(cluster.has_answered for cluster in self._clusters.values()):
            self._ready = True
            log.info("worker_ready")
            if self._ready_file:
                self._ready_file.touch()

    def _ask_to_stop(self, *signal_arguments: object) -> None:
        self._stopping = True
        for cluster in self._clusters.values():
            cluster.board.stopping.value = True

    def _stop(self) -> None:
        self._ask_to_stop()
        log.info("worker_stopping")
        clusters = self._clusters.values()
        finished = wait_until(
            lambda: not any(cluster.board.running() for cluster in clusters), seconds=FINISH_SECONDS
        )
        for cluster in clusters:
            self._kill(cluster)
        with suppress(Error):
            self._empty_dead_queues()
        log.info("worker_stopped", calls_finished=finished)

    def _kill(self, cluster: Cluster) -> None:
        cluster.kill()
        self._dead_queues.append(cluster.queue_name)

    def _empty_dead_queues(self) -> None:
        if self._dead_queues:
            OrmQ.objects.filter(key__in=self._dead_queues).delete()
            self._dead_queues.clear()
