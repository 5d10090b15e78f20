"""Runs a benchmark in a process of its own, since a process can have only one shop."""

import json
import subprocess
import sys

from tests.benchmarks.result import Result


def run(name, size):
    command = [sys.executable, "-m", "tests.benchmarks", name, "--json", f"--size={size}"]
    printed = subprocess.run(command, stdout=subprocess.PIPE).stdout
    if not printed:
        return [Result.exactly("runs to its end", 0, 1)]
    return [Result(**result) for result in json.loads(printed)["results"]]
