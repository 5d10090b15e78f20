"""Mornings against a slow provider: at the default limit, and at all of Stripe's."""

import time
from math import ceil

from config.demo.gameday import cast
from config.demo.gameday.traffic import Traffic
from subscriptions.models import Grind
from tests.benchmarks import apart, baseline
from tests.benchmarks.morning import Morning
from tests.benchmarks.result import Result

SLOW, USUAL = 3.8, 0.4
VISITORS = 40
WARM_UP_SECONDS, IDLE_SECONDS = 5, 60


def at_the_default_limit(stack, size):
    morning = Morning(stack, size)
    morning.begin(SLOW)
    morning.finish()
    return [
        Result.at_most("seconds from the first call to the last payment", morning.seconds, 70),
        Result.at_most("connections of the renewals cluster", morning.connections, 10),
        *morning.soundness(),
    ]


def at_400_ms(stack, size):
    return _with_a_busy_portal(Morning(stack, size), USUAL)


def at_3800_ms(stack, size):
    stack.crash("worker")
    tenth = apart.run("backlog", size // 10)[0]
    morning = Morning(stack, size)
    results = _with_a_busy_portal(morning, SLOW)
    stack.crash("worker")
    rate, megabytes = baseline.sample(morning.sandbox, SLOW, stack.folder.logs)
    return [
        *results,
        Result.noted("worker memory with a tenth of the backlog, in MB", tenth.value),
        Result.at_most("times that memory", morning.megabytes / tenth.value, 1.2),
        Result.noted("the baseline's renewals a second", rate),
        Result.at_least("times the baseline's rate", morning.rate / rate, 10),
        Result.noted("the baseline's memory, in MB", megabytes),
        Result.under("times the baseline's memory", morning.megabytes / megabytes, 1),
    ]


def with_a_quiet_portal(stack, size):
    morning = Morning(stack, size)
    morning.begin(SLOW)
    morning.finish()
    return [
        Result.noted("worker memory, in MB", morning.megabytes),
        Result.noted("renewals a second", morning.rate),
        Result.noted("worker CPU for a renewal, in ms", morning.cpu_ms["worker"]),
        *morning.soundness(),
    ]


def _with_a_busy_portal(morning, latency):
    morning.sandbox.set_rate_limits(None, None)
    traffic = Traffic(
        morning.stack.url,
        morning.sandbox,
        cast.sign_up(morning.sandbox, VISITORS),
        renews_on=morning.original.renews_on,
        grinds=list(Grind.objects.values_list("name", flat=True)),
        checkouts=False,
        buyers_return=False,
        most_waiting=200,
    )
    morning.sandbox.set_latency(latency)
    with traffic.running():
        time.sleep(WARM_UP_SECONDS)
        idle_at = time.time()
        time.sleep(IDLE_SECONDS)
        morning.begin(latency)
        morning.finish()
    pages = [answer for answer in traffic.answers if answer.kind == "portal"]
    idle = _p95_ms(pages, idle_at, morning.began_at)
    busy = _p95_ms(pages, morning.began_at, morning.paid_at)
    cpu = dict(morning.cpu_ms)
    return [
        Result.at_least("renewals a second", morning.rate, 23.75),
        Result.noted("seconds from the first call to the last payment", morning.seconds),
        Result.noted("seconds more for events and receipts", morning.followed_up_after),
        Result.at_most("worker CPU for a renewal, in ms", cpu.pop("worker"), 30),
        *(Result.noted(f"{name} CPU for a renewal, in ms", ms) for name, ms in cpu.items()),
        Result.noted("worker memory, in MB", morning.megabytes),
        Result.noted("idle portal p95, in ms", idle),
        Result.under("portal p95 during the run, in ms", busy, 200),
        Result.at_most("times the idle p95", busy / idle, 1.5),
        Result.exactly("portal errors", sum(page.failed for page in pages), 0),
        *morning.soundness(),
    ]


def _p95_ms(answers, start, end):
    times = sorted(answer.seconds for answer in answers if start <= answer.at < end)
    return times[ceil(0.95 * len(times)) - 1] * 1000
