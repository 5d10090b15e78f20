"""Child processes that cannot outlive the process that started them."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil


class Tether:
    """Signals a process group as soon as we die, even if we die of SIGKILL.

    A shell waits on a pipe that only we write to, and the kernel closes the pipe when we go.
    """

    def __init__(self, group: int, last_signal: signal.Signals = signal.SIGKILL) -> None:
        name = last_signal.name.removeprefix("SIG")
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"trap '' TERM; read _; kill -s {name} -- -{group}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def untie(self) -> None:
        self._shell.kill()
        self._shell.communicate()


class Child:
    """A tethered program in a process group of its own, with its output in a file."""

    def __init__(
        self,
        command: Sequence[object],
        *,
        log: Path,
        stop_signal: signal.Signals = signal.SIGTERM,
        orphan_signal: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.log = log
        self._stop_signal = stop_signal
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C reaches only us, and we choose the order
                **options,
            )
        self._tether: Tether | None = Tether(self.process.pid, orphan_signal)

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def last_words(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-15:])

    def stop(self, patience: float = 30) -> None:
        if self._tether is None:
            return
        self.process.send_signal(self._stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(patience)
        kill_group(self.process.pid)
        self.process.wait()
        self._tether.untie()
        self._tether = None


def kill_group(group: int) -> None:
    # macOS answers "not permitted" for a group that holds only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition: Callable[[], object], *, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def check_port(port: int) -> int:
    """Raise OSError unless a server could listen on this loopback port; 0 picks any."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        return int(probe.getsockname()[1])


def free_port(preferred: int = 0) -> int:
    try:
        return check_port(preferred)
    except OSError:
        return check_port(0)
