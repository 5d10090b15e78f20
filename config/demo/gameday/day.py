"""One game day: sign up, measure idle, renew through the fault, pass the cut-off."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta

from django.conf import settings
from django.db import Error, connection

from billing.ops import clock
from billing.ops.models import Shop
from billing.safeguards import sweep
from billing.sandbox.control import Sandbox
from config.demo.advance import set_clock
from config.demo.gameday import cast, evidence
from config.demo.gameday.cast import Subscriber
from config.demo.gameday.commentary import Commentary
from config.demo.gameday.pager import Pager
from config.demo.gameday.records import Records
from config.demo.gameday.scenarios import USUAL_LATENCY, Pace, Scenario, Stage
from config.demo.gameday.timeline import Timeline
from config.demo.gameday.traffic import Traffic, in_background
from config.demo.stack import Stack
from config.demo.terminal import DemoError
from config.jobs import JOBS
from config.worker.processes import wait_until
from fulfillment.roasting.roast_days import RoastCalendar
from subscriptions.models import Grind

SUNDAY = 6  # the sample shop has a cut-off that evening
LEAVING_EVERY = 20


class Day:
    """Sets the scene and waits, while the worker's processes do all of the shop's work."""

    def __init__(
        self, stack: Stack, pager: Pager, timeline: Timeline, pace: Pace, renewals: int
    ) -> None:
        self._sandbox = Sandbox(str(settings.PROVIDER_API_BASE))
        self._stage = Stage(stack, self._sandbox, pager, timeline, pace, renewals, self._begin)
        self._note = timeline.note
        self._shop = Shop.load()
        today = self._shop.today()
        self._signs_up_on = today + timedelta(days=(SUNDAY - today.weekday()) % 7 or 7)
        self._renews_on: date = self._signs_up_on + timedelta(weeks=1)
        self._morning = self._shop.renewals_begin_at(self._renews_on)

    def run(self, scenario: Scenario) -> Records:
        stage = self._stage
        subscribers = self._set_the_scene()
        # Some skip or cancel before the morning, and as many in the middle of it.
        early, late = subscribers[2::LEAVING_EVERY], subscribers[-1::-LEAVING_EVERY]
        leaving = {subscriber.id for subscriber in early + late}
        traffic = Traffic(
            stage.stack.url,
            self._sandbox,
            [subscriber for subscriber in subscribers if subscriber.id not in leaving],
            renews_on=self._renews_on,
            grinds=list(Grind.objects.values_list("name", flat=True)),
            buyers_return=scenario.buyers_return,
            buyers_patience=stage.pace.buyers_patience if scenario.buyers_press_again else None,
            most_waiting=stage.pace.most_waiting,
        )
        commentary = Commentary(stage.timeline, stage.pager, self._renews_on)
        with traffic.running():
            # A process's first pages are slow, and would flatter whatever is compared with them.
            time.sleep(stage.pace.warm_up_seconds)
            traffic.leavers.extend(early)
            wait_until(lambda: traffic.writes, seconds=60)
            stage.idle_at = time.time()
            self._note("idle: portal and checkout traffic, with nothing due")
            time.sleep(stage.pace.idle_seconds)
            traffic.leavers.extend(subscriber for subscriber in late if subscriber not in early)
            with in_background(commentary.watch):
                scenario.enact(stage)
                cleared = self._wait_for(lambda: not JOBS["renewals"].unfinished())
                stage.cleared_at = time.time() if cleared else None
                self._note("backlog clear" if cleared else "the backlog is not clearing")
        self._pass_the_cutoff()
        return evidence.gather(stage, traffic, subscribers, alerts=commentary.alerts)

    def _set_the_scene(self) -> list[Subscriber]:
        self._note(f"signing up {self._stage.renewals} weekly subscribers")
        cast.dismiss()
        self._sandbox.set_rate_limits(None, None)
        set_clock(self._shop.renewals_begin_at(self._signs_up_on))
        subscribers = cast.sign_up(self._sandbox, self._stage.renewals)
        self._note("a week passes")
        set_clock(self._morning - timedelta(minutes=10))
        if not self._wait_for(self._is_idle):
            raise DemoError("The worker did not finish the work of signing up.")
        self._sandbox.set_live_limits()
        self._sandbox.set_latency(USUAL_LATENCY)
        return subscribers

    def _begin(self) -> None:
        self._stage.morning_at = time.time()
        set_clock(self._morning)
        self._note(f"{self._morning:%H:%M} in the shop: renewals begin")

    def _pass_the_cutoff(self) -> None:
        self._sandbox.clear_faults()
        self._note("ten minutes pass, and the sweep reads the provider's events")
        set_clock(clock.now() + sweep.QUIET_EVERY)
        self._wait_for(self._is_idle)
        cutoff_at = RoastCalendar.load(self._shop).first_open(clock.now()).cutoff_at
        self._note(f"{cutoff_at.astimezone(self._shop.zone):%H:%M} in the shop: the cut-off")
        set_clock(cutoff_at)
        self._note("parcels released" if self._wait_for(self._is_idle) else "work is left undone")

    def _is_idle(self) -> bool:
        # Twice: one pass can miss work that a worker hands from a later job to an earlier one.
        jobs = [*JOBS.values()] * 2
        return not self._sandbox.webhooks_pending() and not any(job.unfinished() for job in jobs)

    def _wait_for(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + settings.LEASE_SECONDS + 120 + self._stage.renewals / 2
        while time.monotonic() < deadline:
            time.sleep(0.25)
            with suppress(Error):  # a connection may have gone with the database
                # While it is in doubt, jobs say that they have no work.
                if sweep.is_fresh() and condition():
                    return True
            connection.close()
        return False
