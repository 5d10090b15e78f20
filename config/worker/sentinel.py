"""django-q2's sentinel, which keeps a cluster's workers alive, made to use less memory."""

import os
import threading
from collections.abc import Callable

from django_q import cluster
from django_q.monitor import monitor
from django_q.pusher import pusher


class Helper(threading.Thread):
    """A running thread with all that the sentinel asks of a process."""

    def __init__(self, target: Callable[..., None], *arguments: object) -> None:
        super().__init__(target=target, args=arguments, daemon=True)
        self.pid = os.getpid()
        self.start()


class Sentinel(cluster.Sentinel):  # type: ignore[misc]
    """Runs the pusher and the monitor as threads.

    They only pass tasks' names to the workers and back, and as processes they would take a quarter
    of the memory of `nextbag worker`.
    """

    def spawn_pusher(self) -> Helper:
        return Helper(pusher, self.task_queue, self.event_out, self.broker)

    def spawn_monitor(self) -> Helper:
        return Helper(monitor, self.result_queue, self.broker)
