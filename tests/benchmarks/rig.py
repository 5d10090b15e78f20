"""A throwaway demo, with Django in this process attached to it."""

import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import django

from config.demo.folder import DemoFolder
from config.processes import Child, free_port, wait_until
from config.schema import ROOT
from tests.scratch import scratch_folder


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    target: str
    met: bool

    @classmethod
    def at_most(cls, name, value, limit):
        return cls(name, round(value, 2), f"at most {limit}", value <= limit)


@contextmanager
def empty_shop():
    """PostgreSQL, the sandbox, gunicorn and a worker, with default settings and the catalog."""
    with scratch_folder() as scratch:
        folder = DemoFolder(scratch / "demo")
        env = os.environ | {"NEXTBAG_DATA_DIR": str(folder.path)}
        command = [
            sys.executable,
            "-m",
            "config",
            "demo",
            "--subscribers=0",
            f"--port={free_port()}",
        ]
        demo = Child(command, log=scratch / "demo.log", env=env, cwd=ROOT)
        try:
            wait_until(lambda: folder.ready.exists() or not demo.running, seconds=120)
            assert folder.ready.exists(), demo.last_words()
            # Only this process, which sets the scene, is let past the rate limit.
            os.environ |= folder.attach() | {
                "DJANGO_SETTINGS_MODULE": "config.settings",
                "NEXTBAG_PROVIDER_RATE": "10000",
                "NEXTBAG_PROVIDER_ENDPOINT_RATE": "10000",
            }
            django.setup()
            yield demo
        finally:
            demo.stop(patience=130)
