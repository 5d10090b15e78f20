"""What a cluster's processes tell their supervisor, through memory that they share.

It takes no locks, so a process that is killed cannot leave it stuck, and needs no database, so an
outage does not look like a dead cluster.
"""

import ctypes
from collections.abc import Iterable
from multiprocessing.sharedctypes import RawValue

from billing.ops.jobs.runner import Job
from config.worker.processes import is_alive


class Slot:
    """One job, and the process that is running it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.pid = RawValue(ctypes.c_int, 0)
        self.beat_at = RawValue(ctypes.c_double, 0)
        self.rest_until = RawValue(ctypes.c_double, 0)

    @property
    def running(self) -> bool:
        pid = self.pid.value
        return pid != 0 and is_alive(pid)


class Board:
    """A cluster's heartbeat and jobs. Times are from `time.monotonic`, which a host shares."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.slots = {job.name: Slot(job) for job in jobs}
        self.beat_at = RawValue(ctypes.c_double, 0)
        self.stopping = RawValue(ctypes.c_bool, False)

    def running(self) -> list[Slot]:
        return [slot for slot in self.slots.values() if slot.running]
