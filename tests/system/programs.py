"""Other people's servers that a shop runs beside, each started on loopback for one test."""

import os
import shutil
import socket
from contextlib import contextmanager

import pytest

from config.worker.processes import Child
from tests.waiting import started


def program(name):
    """Its path. Without it the test is skipped, except in CI, where it fails."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def listening(command, *, port, log, **options):
    child = Child(command, log=log, **options)
    try:
        started(child, lambda: is_listening(port))
        yield child
    finally:
        child.stop(patience=0)
