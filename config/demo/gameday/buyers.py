"""What a new customer does, from the order form to Stripe's checkout and perhaps back."""

from concurrent.futures import wait
from dataclasses import asdict
from urllib.parse import urlsplit

from billing.ops.db import threads
from billing.sandbox.control import Sandbox
from config.demo.gameday.browser import Browser, Reply, Request
from config.demo.gameday.cast import address
from config.demo.gameday.records import Purchase

NEW_ORDER = Request("/checkout/?sku=HOUSE-340&roast=medium&grind=whole-bean&cadence=1-month")
MOST_PRESSES = 3


def check_out(
    browser: Browser,
    sandbox: Sandbox,
    email: str,
    *,
    pays: bool,
    returns: bool,
    patience: float | None,
) -> Purchase | None:
    """Order and press Pay, and press it again after `patience` seconds with no answer."""
    if (pay := fill_in_order(browser, email)) is None:
        return None
    replies = _press(browser, pay, patience)
    # Every checkout that was handed out is tried, so a second payable one would be a second charge.
    urls = {reply.location for reply in replies if reply.status == 303 and pays}
    paid = [url for url in urls if sandbox.pay_checkout(url) == "paid"]
    if paid and returns:
        # A checkout that is paid links back to the shop.
        hosted = Browser(sandbox.url, [], {}).send(Request(urlsplit(paid[0]).path), "card")
        browser.send(hosted.follow("Continue to the shop"), "card")
    return Purchase(email, presses=len(replies), payments=len(paid))


def fill_in_order(browser: Browser, email: str) -> Request | None:
    """The request that the Pay button would send, or None if a page before it failed."""
    reply = browser.send(NEW_ORDER, "checkout")
    if reply.status != 302:
        return None
    form = browser.send(Request(reply.location), "checkout")
    if form.status != 200:
        return None
    details = asdict(address(0))
    reply = browser.send(form.press("Review your order", email=email, **details), "checkout")
    if reply.status != 303:
        return None
    review = browser.send(Request(reply.location), "checkout")
    return review.press("Continue to payment", accept_terms="on") if review.status == 200 else None


def _press(browser: Browser, pay: Request, patience: float | None) -> list[Reply]:
    with threads.Pool(MOST_PRESSES) as pool:
        presses = [pool.submit(browser.send, pay, "card")]
        while len(presses) < MOST_PRESSES and wait(presses[-1:], patience).not_done:
            presses.append(pool.submit(browser.send, pay, "card"))
    return [press.result() for press in presses]
