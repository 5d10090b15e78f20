"""`python -m tests.benchmarks [NAME] [--json]`: speed, measured on real processes."""

import argparse
import json
from dataclasses import asdict

from rich.console import Console
from rich.table import Table

from tests.benchmarks import renewals

BENCHMARKS = {"renewals": renewals.run}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="all of them by default")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    names = [options.name] if options.name else BENCHMARKS
    results = [result for name in names for result in BENCHMARKS[name]()]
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
