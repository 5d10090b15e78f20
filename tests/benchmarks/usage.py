"""What a process, with all that it started, uses of the machine."""

from contextlib import suppress

import psutil


def family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def _sum(pid, read):
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += read(process)
    return total


def cpu_seconds(pid):
    return _sum(pid, lambda process: sum(process.cpu_times()[:4]))


def megabytes(pid):
    """Proportional set size, in which a page that forks share counts once."""
    return _sum(pid, lambda process: process.memory_full_info().pss) / 2**20
