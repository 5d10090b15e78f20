"""Uses a roast day's page."""

import re
from html import unescape

from django.urls import reverse

from tests.subscriptions.admin.browsing import Forms, press


def page(client, day):
    return client.get(reverse("roast-day", args=[day.on]))


def button(client, day, name):
    url = reverse("roast-day-do", args=[day.on, name])
    return url, Forms(page(client, day)).found[url]


def ask(client, day, name, **typed):
    """Send a button's form, and stop at the page that shows who is affected."""
    return press(client, button(client, day, name), **typed)


def confirm(client, response):
    """Press the button of a page that shows who is affected. Any other page is just returned."""
    form = re.search(r'action="([^"]*)" id="preview_form"(.*?)</form>', response.text, re.DOTALL)
    if form is None:
        return response
    fields = {}
    for name, value in re.findall(r'name="([^"]*)" value="([^"]*)"', form[2]):
        fields.setdefault(name, []).append(unescape(value))
    return client.post(unescape(form[1]), fields, follow=True)


def do(client, day, name, **typed):
    return confirm(client, ask(client, day, name, **typed))


def shown(response):
    """The parcels that a page lists, by number."""
    return re.findall(r">(BOX-\d+)</a>", response.text)


def released(shop, *orders):
    """A parcel for each order, on a roast day that is past its cut-off."""
    subscriptions = [shop.subscription(**order) for order in orders]
    shop.catch_up(days=3)
    return [shop.shipments(subscription).get() for subscription in subscriptions]
