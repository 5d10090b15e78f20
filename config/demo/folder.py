"""The demo's data folder: where it is, what it holds, and whether a demo is running on it."""

import fcntl
import json
import os
import stat
import time
from pathlib import Path
from typing import IO, Any, Self

OWNER_EMAIL = "owner@example.com"


class DemoFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.postgres = path / "postgres"
        self.sandbox = path / "sandbox"
        self.mail = path / "mail"
        self.logs = path / "logs"
        self.ready = path / "ready"  # exists while every process of the demo is up
        self.worker_ready = path / "worker-ready"
        self._state = path / "demo.json"
        self._lock = path / "demo.lock"

    @classmethod
    def locate(cls) -> Self:
        if chosen := os.environ.get("NEXTBAG_DATA_DIR"):
            return cls(Path(chosen).expanduser().resolve())
        if os.geteuid() == 0:
            # PostgreSQL then runs as another user, who cannot enter root's home.
            return cls(Path("/var/lib/nextbag-demo"))
        data_home = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
        return cls(Path(data_home) / "nextbag-demo")

    def read(self) -> dict[str, Any]:
        return dict(json.loads(self._state.read_text())) if self._state.exists() else {}

    def save(self, **changes: object) -> None:
        draft = self._state.with_suffix(".new")
        with draft.open("w") as file:
            draft.chmod(0o600)
            json.dump(self.read() | changes, file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._state)

    def claim(self) -> IO[str]:
        """Take the folder for one demo. The kernel lets go of it however that process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        # An unfinished first start is wiped, which must never happen to somebody's own files.
        if not self._lock.exists() and any(self.path.iterdir()):
            raise SystemExit(
                f"{self.path} holds files that are not a demo's. "
                "Set NEXTBAG_DATA_DIR to a new or empty folder."
            )
        # Under root, PostgreSQL's user has to pass through; everything inside is private.
        self.path.chmod(stat.S_IRWXU | (stat.S_IXGRP | stat.S_IXOTH if os.geteuid() == 0 else 0))
        lock = self._lock.open("a")
        for _ in range(10):  # a command that is attaching holds the lock for an instant
            if _try_lock(lock, fcntl.LOCK_EX):
                return lock
            time.sleep(0.05)
        address = self.read().get("environment", {}).get("SITE_URL", "its address")
        raise SystemExit(
            f"A demo is already running on {self.path}. Open {address}, stop it with Ctrl-C, "
            "or set NEXTBAG_DATA_DIR to another folder for a second shop."
        )

    def attach(self) -> dict[str, str]:
        """The environment in which a command works on the running demo."""
        try:
            variables = self.read().get("environment")
        except PermissionError:
            raise SystemExit(f"The demo in {self.path} belongs to another user.") from None
        if not variables:
            raise SystemExit(
                f"DATABASE_URL is not set, and there is no demo in {self.path}.\n"
                "Start one with `make demo` or `nextbag demo`, or set DATABASE_URL for a real shop."
            )
        with self._lock.open() as lock:
            if _try_lock(lock, fcntl.LOCK_SH):
                raise SystemExit(
                    f"The demo in {self.path} is not running. "
                    "Start it in another terminal with `make demo` or `nextbag demo`."
                )
        return dict(variables)


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
