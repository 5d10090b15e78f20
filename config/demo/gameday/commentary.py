"""Watches the shop, and notes on the timeline what changes in it."""

import threading
from contextlib import suppress
from datetime import date
from itertools import count

from django.db import Error, connection
from django.db.models import Count, Q

from billing.models import Invoice
from billing.ops.models import Alert
from billing.payments import charging
from billing.safeguards import may_bill
from config.demo.gameday.pager import Pager
from config.demo.gameday.timeline import Timeline

LOOK_EVERY_SECONDS = 0.5
LOOKS_TO_A_COUNT = 20


class Commentary:
    def __init__(self, timeline: Timeline, pager: Pager, renews_on: date) -> None:
        self.alerts: list[str] = []
        self._timeline, self._pager, self._renews_on = timeline, pager, renews_on
        self._noted = len(pager.received)
        self._open_alerts = _open_alerts()
        self._breaker_open = False

    def watch(self, stop: threading.Event) -> None:
        for look in count(1):
            last = stop.wait(LOOK_EVERY_SECONDS)
            for alert in self._pager.received[self._noted :]:
                self._noted += 1
                self._timeline.note(f"page received: {alert.summary}")
            with suppress(Error):  # the database may be the fault
                self._note_changes()
                if look % LOOKS_TO_A_COUNT == 0:
                    self._note_progress()
            connection.close()
            if last:
                return

    def _note_changes(self) -> None:
        if may_bill.breaker_is_open() != self._breaker_open:
            self._breaker_open = not self._breaker_open
            self._timeline.note("breaker open" if self._breaker_open else "breaker closed")
        before, self._open_alerts = self._open_alerts, _open_alerts()
        for name in sorted(self._open_alerts - before):
            self.alerts.append(name)
            self._timeline.note(f"alert opened: {name}")
        for name in sorted(before - self._open_alerts):
            self._timeline.note(f"alert resolved: {name}")

    def _note_progress(self) -> None:
        renewals = Invoice.objects.filter(cycle__starts_on=self._renews_on, cycle__period__gt=0)
        so_far = renewals.aggregate(
            paid=Count("pk", filter=Q(state="paid")), declined=Count("declined_on")
        )
        self._timeline.note(
            f"  {so_far['paid']} paid, {so_far['declined']} declined, "
            f"{charging.unresolved().count()} unresolved"
        )


def _open_alerts() -> set[str]:
    return set(Alert.objects.filter(resolved_at=None).values_list("name", flat=True))
