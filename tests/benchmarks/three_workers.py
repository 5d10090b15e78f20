"""Three workers that share only the database. One is killed, and one frozen past its leases."""

import sys
import time
from bisect import bisect_left
from collections import Counter
from contextlib import ExitStack, suppress

import psutil
from django.conf import settings

from billing.models import Attempt
from config.processes import Child, wait_until
from tests.benchmarks import usage
from tests.benchmarks.morning import Morning
from tests.benchmarks.renewals import SLOW
from tests.benchmarks.result import Result

WINDOW_SECONDS = 10
# Stripe's 25 a second, and the one second's worth that it lets through in a burst.
MOST_IN_A_WINDOW = 25 * (WINDOW_SECONDS + 1)


def measure(stack, size):
    morning = Morning(stack, size)
    with ExitStack() as cleanup:
        killed, frozen = (_start(stack, name, cleanup) for name in ("killed", "frozen"))
        morning.begin(SLOW)
        time.sleep(25)
        print("Killing one worker, and freezing another...", file=sys.stderr)
        _each(usage.family(killed.process.pid), psutil.Process.kill)
        _each(sleepers := usage.family(frozen.process.pid), psutil.Process.suspend)
        stranded = list(Attempt.objects.filter(resolved=False).values_list("pk", flat=True))
        time.sleep(settings.LEASE_SECONDS - 30)
        left = Attempt.objects.filter(pk__in=stranded, resolved=False).count()
        time.sleep(45)
        _each(sleepers, psutil.Process.resume)
        morning.finish()
    charges = Counter(
        (charge["metadata"]["subscription"], charge["metadata"]["period"])
        for charge in morning.sandbox.charges()
    )
    return [
        Result.at_least("calls made by the worker that was killed", _calls(killed), 1),
        Result.at_least("calls made by the worker that was frozen", _calls(frozen), 1),
        Result.at_least("attempts that the two left open", left, 1),
        Result.noted("renewals a second", morning.rate),
        Result.at_most(
            f"most calls to an endpoint in {WINDOW_SECONDS} s",
            max(_busiest(morning.calls, name) for name in ("create", "confirm", "retrieve")),
            MOST_IN_A_WINDOW,
        ),
        Result.exactly("duplicate charges", charges.total() - len(charges), 0),
        *morning.soundness(),
    ]


def _start(stack, name, cleanup):
    ready = stack.folder.path / f"{name}-ready"
    command = [sys.executable, "-m", "config", "worker", f"--ready-file={ready}", "--skip-checks"]
    worker = Child(command, log=stack.folder.logs / f"{name}.log")
    cleanup.callback(worker.stop)
    assert wait_until(ready.exists, seconds=120), worker.last_words()
    return worker


def _each(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


def _calls(worker):
    return worker.log.read_text().count('"provider_call"')


def _busiest(calls, operation):
    times = sorted(call["at"] for call in calls if call["operation"] == operation)
    return max(
        (bisect_left(times, at + WINDOW_SECONDS) - n for n, at in enumerate(times)), default=0
    )
