"""`python -m tests.benchmarks [NAME] [--json]`: speed, measured on real processes."""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict

from rich.console import Console
from rich.table import Table

from tests.benchmarks import imports, reconciliation, renewals, roast_day
from tests.benchmarks.result import Result

BENCHMARKS = {
    "renewals": renewals.run,
    "reconciliation": reconciliation.run,
    "roast-day": roast_day.run,
    "import": imports.run,
}


def run_apart(name):
    """A process can have only one shop."""
    command = [sys.executable, "-m", "tests.benchmarks", name, "--json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE).stdout
    return [Result(**result) for result in json.loads(printed)["results"]]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="all of them by default")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if options.name:
        results = BENCHMARKS[options.name]()
    else:
        results = [result for name in BENCHMARKS for result in run_apart(name)]
    if options.json:
        print(json.dumps({"results": [asdict(result) for result in results]}))
    else:
        table = Table("Measure", "Value", "Target", "Met")
        for result in results:
            table.add_row(
                result.name, str(result.value), result.target, "yes" if result.met else "NO"
            )
        Console().print(table)
    raise SystemExit(not all(result.met for result in results))


main()
