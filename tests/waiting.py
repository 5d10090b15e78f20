"""Waiting for other threads and processes. The limit ends a hang; it does not measure speed."""

import time

import psutil

from config.worker.processes import is_alive


def eventually(condition, *, seconds=120, every=0.02, log=None):
    """Return the condition's first true value. If none comes, raise, with what `log()` gives."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"It did not happen in {seconds} s.\n{log() if log else ''}")
        time.sleep(every)
    return found


def started(child, is_ready, *, seconds=120):
    """Wait until a child process is ready. If it ends or hangs, raise with its last words."""
    eventually(lambda: not child.running or is_ready(), seconds=seconds, log=child.last_words)
    assert child.running, child.last_words()


def family(pid):
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


def all_gone(pids):
    return not any(is_alive(pid) for pid in pids)
