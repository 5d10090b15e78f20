"""Who gets the processor on a host that is short of it."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

LOWEST = 19
# Events and mail can follow a morning's charges. They must not slow them.
FURTHER = {"general": 8}
# Linux can share the processor between sessions first, and heed niceness only within each.
SESSION_NICENESS = Path("/proc/self/autogroup")


def give_way(niceness: int) -> None:
    """Lower the priority of this process, which must lead a session, and of its children."""
    os.nice(niceness)
    if sys.platform != "linux" or not niceness:
        return
    if niceness == LOWEST:
        # A page wakes for each of its queries, and would otherwise wait out our turn each time.
        with suppress(OSError):  # some container runtimes lack it
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    for _ in range(10):
        try:
            SESSION_NICENESS.write_text(str(niceness))
        except BlockingIOError:
            time.sleep(0.1)  # unless we are root, the whole host gets ten such writes a second
        except OSError:
            return  # this kernel does not group by session
        else:
            return
