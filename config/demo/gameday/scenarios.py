"""The five faults: how each is brought about, and what shows that it bit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from billing.sandbox.control import Gate, Sandbox
from billing.sandbox.protocol.faults import LONGEST_HOLD
from billing.sandbox.state.store import Json
from config.demo.gameday.pager import Pager
from config.demo.gameday.records import Records
from config.demo.gameday.timeline import Timeline
from config.demo.stack import Stack
from config.demo.terminal import DemoError
from config.worker.processes import wait_until

USUAL_LATENCY = 0.4
PATIENCE_SECONDS = 150


@dataclass(frozen=True)
class Pace:
    renewals: int
    warm_up_seconds: float
    idle_seconds: float
    fault_seconds: float
    down_seconds: float  # for a process that is stopped
    slow_latency: float
    buyers_patience: float  # the seconds after which an impatient one presses Pay again
    # No request is sent while this many wait, so that a machine that can't keep up is not buried.
    most_waiting: int
    timed: bool
    variables: dict[str, str]


FULL = Pace(
    renewals=120,
    warm_up_seconds=3,
    idle_seconds=15,
    fault_seconds=30,
    down_seconds=10,
    slow_latency=3.8,
    buyers_patience=1,
    most_waiting=400,
    timed=True,
    variables={},
)
QUICK = Pace(
    renewals=12,
    warm_up_seconds=0,
    idle_seconds=0.5,
    fault_seconds=2.5,
    down_seconds=0,
    slow_latency=1,
    buyers_patience=0.5,
    most_waiting=5,
    timed=False,
    variables={
        "NEXTBAG_PROVIDER_TIMEOUT": "2",
        "NEXTBAG_LEASE_SECONDS": "5",
        "NEXTBAG_WORKER_NICE": "0",  # it may share the machine with other tests
    },
)


@dataclass
class Stage:
    """What a scenario acts on, and when each part of the day began."""

    stack: Stack
    sandbox: Sandbox
    pager: Pager
    timeline: Timeline
    pace: Pace
    renewals: int
    begin_morning: Callable[[], None]
    idle_at: float = 0
    morning_at: float = 0
    on_at: float = 0  # the fault
    off_at: float = 0
    cleared_at: float | None = None  # the backlog

    @contextmanager
    def mid_run(self, *, charged: bool) -> Iterator[None]:
        """Begin the morning, and run the block once a fifth of its charges are through.

        A few calls are held for it, before or after their charge, so the fault can't miss the run.
        """
        gate = self.sandbox.hold(
            "confirm", charged, times=None, in_transit=not charged, spare=self.renewals // 5
        )
        self.begin_morning()
        self._await_calls(gate, 3)
        self.on_at = time.time()
        yield
        gate.release()

    def outlast(self, hanging: Gate) -> None:
        """Keep the fault on, counting from when the first call hangs, so that it times out."""
        self._await_calls(hanging, 1)
        time.sleep(self.pace.fault_seconds)

    def _await_calls(self, gate: Gate, how_many: int) -> None:
        # A fifth of a large morning takes minutes, and one wait can't be that long.
        for _ in range(1 + self.renewals // 2000):
            with suppress(TimeoutError):
                while how_many:
                    how_many -= gate.wait_for_arrival(LONGEST_HOLD)
                return
        raise DemoError("The shop is not calling the provider.")

    def fault_off(self, what: str) -> None:
        self.sandbox.clear_faults()
        self.sandbox.set_latency(USUAL_LATENCY)
        self.off_at = time.time()
        self.timeline.note(f"fault off: {what}")

    def crash(self, name: str, what: str) -> None:
        # Some calls that are on their way will be charged with nobody left to hear of it.
        with self.mid_run(charged=True):
            self.stack.crash(name)
            self.timeline.note(f"fault on: {what}")
        time.sleep(self.pace.down_seconds)
        self.stack.revive(name)


@dataclass(frozen=True)
class Scenario:
    name: str
    enact: Callable[[Stage], None]
    # Counts, none of which may be 0.
    bites: Callable[[Records], dict[str, int]]
    portal_stays_up: bool = True
    wakes_someone: bool = False
    buyers_return: bool = True
    buyers_press_again: bool = False
    # What a dead process held waits out its lease, which is two minutes by default.
    waits_for_leases: bool = False


def _retry_storm(stage: Stage) -> None:
    sandbox = stage.sandbox
    with stage.mid_run(charged=True):
        sandbox.fail(status=503, times=None, every=5)
        sandbox.fail(status=500, times=None, every=4)
        sandbox.fail(status=500, times=None, every=5, after_effect=True)
        hanging = sandbox.hold(after_effect=True, times=None, every=3)
        sandbox.drop_reply(times=None)
        stage.timeline.note("fault on: every call to the provider fails or times out")
    stage.outlast(hanging)
    alerts = stage.pager.received
    wait_until(lambda: any(alert.at > stage.on_at for alert in alerts), seconds=PATIENCE_SECONDS)
    stage.fault_off("the provider answers again")


def _slow_provider(stage: Stage) -> None:
    with stage.mid_run(charged=False):
        stage.sandbox.set_latency(stage.pace.slow_latency)
        hanging = stage.sandbox.hold("confirm", times=None, every=20)
        stage.sandbox.hold("confirm", after_effect=True, times=None, every=20)
        stage.timeline.note(
            f"fault on: calls take {stage.pace.slow_latency} s, and one charge in ten hangs"
        )
    stage.outlast(hanging)
    stage.timeline.note("Checkout hangs too")
    stage.outlast(stage.sandbox.hold("checkout.create", times=None))
    stage.fault_off(f"calls take {USUAL_LATENCY} s again")


def _lost_webhooks(stage: Stage) -> None:
    paid_checkouts = partial(stage.sandbox.events, "checkout.session.completed")
    with stage.mid_run(charged=False):
        stage.sandbox.set_webhook_faults(lose=True)
        reported = len(paid_checkouts())
        stage.timeline.note("fault on: no webhook arrives, and no buyer returns from paying")
    time.sleep(stage.pace.fault_seconds)
    wait_until(lambda: len(paid_checkouts()) > reported, seconds=PATIENCE_SECONDS)
    stage.fault_off("new webhooks arrive; the lost ones never will")


def _worker_crash(stage: Stage) -> None:
    stage.crash("worker", "the worker is killed with SIGKILL in mid-charge")
    stage.fault_off("a new worker is running")


def _database_restart(stage: Stage) -> None:
    stage.crash("postgres", "PostgreSQL stops abruptly in mid-charge")
    stage.fault_off("PostgreSQL has recovered")


def _calls(records: Records) -> list[Json]:
    """The calls to the sandbox that the fault could touch."""
    return [
        call
        for call in records.calls
        if call["at"] <= records.fault_off_at
        and call["at"] + (call["seconds"] or 0) >= records.fault_on_at
    ]


def _timed_out(records: Records, operation: str | None = None) -> int:
    calls = (call for call in _calls(records) if operation in (None, call["operation"]))
    return sum((call["seconds"] or 0) > records.timeout for call in calls)


def _storm_bites(records: Records) -> dict[str, int]:
    calls = _calls(records)
    charges = (call for call in calls if call["operation"] == "confirm" and call["status"] == 200)
    return {
        "calls answered with an error": sum((call["status"] or 0) >= 500 for call in calls),
        "timed out": _timed_out(records),
        "charged with the reply lost": sum("drop_reply" in call["faults"] for call in charges),
    }


def _slowness_bites(records: Records) -> dict[str, int]:
    slow = (call for call in _calls(records) if (call["seconds"] or 0) > 2 * USUAL_LATENCY)
    return {
        "slow calls": sum(not call["faults"] for call in slow),
        "charges timed out": _timed_out(records, "confirm"),
        "Checkouts timed out": _timed_out(records, "checkout.create"),
        "buyers pressed Pay again": sum(purchase.presses > 1 for purchase in records.purchases),
    }


def _silence_bites(records: Records) -> dict[str, int]:
    return {
        "events found only by the sweep": records.events_by_sweep,
        "paid checkouts that nobody reported": records.unreported_checkouts,
    }


def _crash_bites(records: Records) -> dict[str, int]:
    charges = (call for call in _calls(records) if call["operation"] == "confirm")
    return {"charges in flight": sum(call["at"] < records.fault_on_at for call in charges)}


def _restart_bites(records: Records) -> dict[str, int]:
    return _crash_bites(records) | {"restart": int(records.database_up_at > records.fault_on_at)}


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("retry-storm", _retry_storm, _storm_bites, wakes_someone=True),
        Scenario("slow-provider", _slow_provider, _slowness_bites, buyers_press_again=True),
        Scenario("lost-webhooks", _lost_webhooks, _silence_bites, buyers_return=False),
        Scenario("worker-crash", _worker_crash, _crash_bites, waits_for_leases=True),
        Scenario(
            "database-restart",
            _database_restart,
            _restart_bites,
            portal_stays_up=False,
            waits_for_leases=True,
        ),
    )
}
