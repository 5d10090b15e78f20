"""What subscribers do. A visit yields each request, and is sent its reply."""

from collections.abc import Generator
from dataclasses import replace
from datetime import date

from config.demo.gameday.browser import Reply, Request
from config.demo.gameday.cast import Subscriber
from config.demo.gameday.records import Change, Write

Visit = Generator[Request, Reply, None]

HOME = Request("/account/")
BUTTONS = {"skip": "Skip this box", "cancel": "Cancel my subscription"}


def look() -> Visit:
    yield HOME


def make_change(
    who: Subscriber, change: Change, value: str, renews_on: date, writes: list[Write]
) -> Visit:
    """Request the account, the form, its preview, the confirmation and the result."""
    if (yield HOME).status != 200:
        return
    page = yield _first_page(who, change, renews_on)
    if page.status == 200 and change in ("address", "grind"):
        name = "address1" if change == "address" else "grind"
        page = yield page.press("Continue", **{name: value})
    if page.status != 200:
        return
    confirmation = page.press(BUTTONS.get(change, "Confirm change"))
    reply = yield confirmation
    if reply.status == 409:
        return
    done = reply.status == 303
    key = confirmation.values["key"]
    write = Write(who.id, change, value, key, done, in_doubt=True)
    if done:
        result = yield Request(reply.location)
        write = replace(write, in_doubt=not result.says("You have not been charged for it"))
    writes.append(write)


def _first_page(who: Subscriber, change: Change, renews_on: date) -> Request:
    subscription = f"/account/subscriptions/{who.id}"
    if change == "grind":
        return Request(f"{subscription}/items/{who.item}/swap/")
    if change == "skip":
        return Request(f"{subscription}/skip/?renews_on={renews_on}")
    return Request(f"{subscription}/{change}/")
