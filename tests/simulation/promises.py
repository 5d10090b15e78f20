"""What customers were told would not be charged, to hold against the sandbox's charges."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from billing.models import Attempt
from subscriptions import changes


@dataclass
class Promise:
    subscription: str
    name: str
    forbids: Callable[[dict], bool]
    # The sandbox's mark when it was made, and the attempt that could still succeed then.
    since: int
    in_flight: tuple[str, str] | None


class Promises:
    def __init__(self, world):
        self.world = world
        self.standing = []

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
        # An attempt that has neither an intent nor a page can still be stopped, and must be.
        sent = Attempt.objects.filter(invoice__cycle__subscription=subscription, resolved=False)
        attempt = sent.exclude(stripe_intent_id="", checkout=None).first()
        in_flight = (attempt.invoice.public_id, str(attempt.number)) if attempt else None
        self.world.note("promise with a charge in flight" if attempt else "promise", name)
        self.standing.append(
            Promise(subscription.public_id, name, forbids, self.world.mark(), in_flight)
        )

    def check(self):
        mark = self.world.mark()
        for promise in self.standing:
            for charge in self.world.records("charge", after=promise.since):
                about = charge["metadata"]
                assert not (
                    about["subscription"] == promise.subscription
                    and (about.get("invoice"), about["attempt"]) != promise.in_flight
                    and promise.forbids(charge)
                ), f"A card was tried after '{promise.name}' was acknowledged: {about}"
            promise.since = mark

    def _withdraw(self, subscription, *names):
        self.check()
        self.standing = [
            promise
            for promise in self.standing
            if promise.subscription != subscription.public_id or not promise.name.startswith(names)
        ]

    def _day(self, charge):
        return self.world.shop.settings.date_of(datetime.fromtimestamp(charge["created"], UTC))
