"""django-q2's sentinel, which keeps a cluster's workers alive, made to use less memory."""

import os
import threading

from django_q import cluster
from django_q.monitor import monitor
from django_q.pusher import pusher


class Helper(threading.Thread):
    """A thread with all that the sentinel asks of a process."""

    @property
    def pid(self) -> int:
        return os.getpid()


class Sentinel(cluster.Sentinel):  # type: ignore[misc]
    """Runs the pusher and the monitor as threads.

    They only pass tasks' names to the workers and back, and as processes they would take a quarter
    of the memory of `nextbag worker`.
    """

    def spawn_pusher(self) -> Helper:
        return _started(Helper(target=pusher, args=(self.task_queue, self.event_out, self.broker)))

    def spawn_monitor(self) -> Helper:
        return _started(Helper(target=monitor, args=(self.result_queue, self.broker)))


def _started(helper: Helper) -> Helper:
    helper.daemon = True
    helper.start()
    return helper
