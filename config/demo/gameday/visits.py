"""What subscribers do. A visit yields each request, and is sent its reply."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from config.demo.gameday.browser import Reply, Request
from config.demo.gameday.cast import Subscriber
from config.demo.gameday.records import Write

Visit = Generator[Request, Reply, None]
Change = Literal["address", "grind", "skip", "cancel"]

HOME = Request("/account/")
BUTTONS = {"skip": "Skip this box", "cancel": "Cancel my subscription"}


@dataclass(frozen=True)
class Errand:
    subscriber: Subscriber
    change: Change
    value: str


def look() -> Visit:
    yield HOME


def make_change(errand: Errand, renews_on: date, writes: list[Write]) -> Visit:
    """Request the account, the form, its preview, the confirmation and the result."""
    if (yield HOME).status != 200:
        return
    page = yield _first_page(errand, renews_on)
    if page.status == 200 and errand.change in ("address", "grind"):
        name = "address1" if errand.change == "address" else "grind"
        page = yield page.press("Continue", **{name: errand.value})
    if page.status != 200:
        return
    confirmation = page.press(BUTTONS.get(errand.change, "Confirm change"))
    reply = yield confirmation
    if reply.status == 409:
        return
    done = reply.status == 303
    key = confirmation.values["key"]
    write = Write(errand.subscriber.id, errand.change, errand.value, key, done, in_doubt=True)
    if done:
        result = yield Request(reply.location)
        write = replace(write, in_doubt=not result.says("You have not been charged for it"))
    writes.append(write)


def _first_page(errand: Errand, renews_on: date) -> Request:
    subscription = f"/account/subscriptions/{errand.subscriber.id}"
    if errand.change == "grind":
        return Request(f"{subscription}/items/{errand.subscriber.item}/swap/")
    if errand.change == "skip":
        return Request(f"{subscription}/skip/?renews_on={renews_on}")
    return Request(f"{subscription}/{errand.change}/")
