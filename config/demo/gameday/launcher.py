"""The command: its arguments, its shop and its report."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from billing.sandbox.control import SandboxError
from config.demo import terminal, throwaway
from config.demo.gameday import pager
from config.demo.gameday.scenarios import FULL, QUICK, SCENARIOS, Pace, Scenario
from config.demo.gameday.timeline import Timeline
from config.demo.gameday.verdict import judge

Report = dict[str, Any]

# Every buyer comes from one address.
ONE_ADDRESS = {"NEXTBAG_CHECKOUTS_PER_HOUR": "1000000"}
SHORT_LEASE = {"NEXTBAG_LEASE_SECONDS": "30"}
INTERRUPTED = 130


def main(arguments: Sequence[str]) -> None:
    options = _parser().parse_args(arguments)
    pace = QUICK if options.quick else FULL
    every = options.name == "all"
    scenarios = list(SCENARIOS.values()) if every else [SCENARIOS[options.name]]
    try:
        reports = list(_rehearse(scenarios, pace, options.renewals or pace.renewals))
    except KeyboardInterrupt:
        print("\nStopped. The throwaway shop is gone.", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None
    except (terminal.DemoError, SandboxError, OSError) as error:
        if options.json:
            print(json.dumps({"ok": False, "error": str(error)}))
        raise SystemExit(f"The game day cannot go on. {error}") from None
    ok = all(report["ok"] for report in reports)
    if options.json:
        print(json.dumps({"ok": ok, "game_days": reports} if every else reports[0]))
    else:
        print("\n".join(line for report in reports for line in _lines(report)))
    raise SystemExit(0 if ok else 1)


def _rehearse(scenarios: list[Scenario], pace: Pace, renewals: int) -> Iterator[Report]:
    logging.disable(logging.WARNING)  # the pool's, when the database is the fault
    timeline = Timeline()
    lease = SHORT_LEASE if all(scenario.waits_for_leases for scenario in scenarios) else {}
    with (
        pager.listening() as on_call,
        throwaway.empty_shop(ONE_ADDRESS | lease | pace.variables | on_call.variables) as stack,
    ):
        from config.demo.gameday.day import Day  # it needs Django, which needs the shop

        timeline.note(f"the shop is at {stack.url}")
        for scenario in scenarios:
            timeline.note(f"game day: {scenario.name}")
            records = Day(stack, on_call, timeline, pace, renewals).run(scenario)
            verdict = judge(scenario, records, timed=pace.timed)
            timeline.note(f"verdict: {'ok' if verdict.ok else 'NOT OK'}")
            yield {
                "ok": verdict.ok,
                "name": scenario.name,
                "seconds": timeline.seconds,
                **verdict.figures,
                "checks": [asdict(check) for check in verdict.checks],
                "timeline": timeline.moments,
            }
            timeline = Timeline()


def _lines(report: Report) -> Iterator[str]:
    outcome = "ok" if report["ok"] else "NOT OK"
    yield f"\n{report['name']}: {outcome} ({report['renewals']} renewals, {report['seconds']} s)"
    for check in report["checks"]:
        yield f"  {'ok' if check['ok'] else 'FAILED':6}  {check['name']}: {check['found']}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nextbag gameday",
        description="Rehearse an incident on a throwaway shop, with real processes and traffic. "
        "It reads no settings and touches no other shop. Exits 1 unless the verdict is ok.",
    )
    parser.add_argument("name", choices=[*SCENARIOS, "all"], help="`all` runs each, on one shop")
    parser.add_argument(
        "--renewals",
        type=terminal.between(10, 100_000),
        metavar="N",
        help=f"how many are due (default: {FULL.renewals}, or {QUICK.renewals} with --quick)",
    )
    parser.add_argument(
        "--quick", action="store_true", help="short faults and time-outs; speed is not judged"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser
