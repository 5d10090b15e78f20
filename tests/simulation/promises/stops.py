"""Holds a skip, a pause or a cancellation against the sandbox's charges, even in mid-payment."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from billing.models import Attempt
from subscriptions import changes


@dataclass
class Stop:
    name: str
    forbids: Callable[[dict], bool]
    # The attempt that could still succeed when it was acknowledged.
    in_flight: tuple[str, str] | None


class Stops:
    def __init__(self, world):
        self.world = world
        self._standing = defaultdict(list)
        self._mark = 0

    def follow(self, subscription, change):
        """Take note of a change that was acknowledged."""
        match change:
            case changes.Cancel():
                self.make(subscription, "cancel")
            case changes.UndoCancel():
                self._withdraw(subscription, "cancel")
            case changes.Skip(renews_on=day):
                self.skip(subscription, day)
            case changes.Unskip(renews_on=day):
                self._withdraw(subscription, f"skip {day}")
            case changes.Pause(until=until):
                self._withdraw(subscription, "pause")
                self.make(subscription, "pause", lambda c: not until or self._day(c) < until)
            case changes.Resume():
                self._withdraw(subscription, "pause")
            case changes.Reschedule() | changes.SendNow():
                self._withdraw(subscription, "pause", "skip")
            case changes.ChangeCadence():
                self._withdraw(subscription, "skip")

    def skip(self, subscription, day):
        self.make(
            subscription, f"skip {day}", lambda c: c["metadata"].get("renewal_date") == str(day)
        )

    def make(self, subscription, name, forbids=lambda charge: True):
        self.check()
        # An attempt that has neither an intent nor a checkout can still be stopped, and must be.
        sent = Attempt.objects.filter(invoice__cycle__subscription=subscription, resolved=False)
        attempt = sent.exclude(stripe_intent_id="", checkout=None).first()
        in_flight = (attempt.invoice.public_id, str(attempt.number)) if attempt else None
        self.world.note("stop with a charge in flight" if attempt else "stop", name)
        self._standing[subscription.public_id].append(Stop(name, forbids, in_flight))

    def check(self):
        since, self._mark = self._mark, self.world.mark()
        for charge in self.world.records("charge", after=since):
            about = charge["metadata"]
            for stop in self._standing[about["subscription"]]:
                in_flight = (about.get("invoice"), about["attempt"]) == stop.in_flight
                assert in_flight or not stop.forbids(charge), (
                    f"A card was tried after '{stop.name}' was acknowledged: {about}"
                )

    def _withdraw(self, subscription, *names):
        self.check()
        standing = self._standing[subscription.public_id]
        standing[:] = [stop for stop in standing if not stop.name.startswith(names)]

    def _day(self, charge):
        return self.world.shop.settings.date_of(datetime.fromtimestamp(charge["created"], UTC))
