import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from billing.sandbox.server import running
from billing.sandbox.state.errors import CannotStartError
from tests.billing.sandbox.provider import DAY, SECRET, Provider
from tests.waiting import eventually


@contextmanager
def started(state, receiver):
    command = [sys.executable, "-m", "billing.sandbox", "--port", "0", "--state", state]
    command += ["--webhook-url", receiver.url, "--webhook-secret", SECRET]
    root = Path(__file__).parents[3]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as process:
        try:
            yield process, Provider(process.stdout.readline().strip())
        finally:
            process.kill()


@pytest.mark.slow
def test_charges_keys_the_clock_and_unsent_events_survive_kill_9(tmp_path, receiver):
    with started(tmp_path, receiver) as (process, provider):
        provider.set_webhook_faults(delay=3600)
        provider.set_clock(DAY)
        intent = provider.intent()
        provider.confirm(intent, "k")

    with started(tmp_path, receiver) as (process, provider):
        assert provider.clock_offset() == DAY
        assert provider.confirm(intent, "k").last_response.headers["Idempotent-Replayed"]
        assert len(provider.charges()) == 1
        eventually(lambda: len(receiver.events) == 2)

        process.terminate()
        assert process.wait(timeout=20) == 0


def test_a_busy_port_is_named(tmp_path, provider):
    port = urlsplit(provider.url).port
    with (
        pytest.raises(CannotStartError, match=f"port {port} is already in use"),
        running(tmp_path, port=port),
    ):
        pass
