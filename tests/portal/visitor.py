"""A buyer with a browser that has no JavaScript: it keeps cookies and fills in the page's forms."""

import copy
import re
from dataclasses import asdict
from html import unescape
from html.parser import HTMLParser

from django.test import Client

from tests.factories import AddressFactory

HOUSE = "/checkout/?sku=HOUSE-340&roast=medium&grind=whole-bean&cadence=1-month"
DETAILS = asdict(AddressFactory()) | {"email": "ada@example.com"}


class _Controls(HTMLParser):
    """Each form's action and values, each button with its form, and each link."""

    def __init__(self, html):
        super().__init__()
        self.forms, self.buttons, self.links = [], [], []
        self._select = self._labelled = None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.forms.append(attrs | {"values": {}})
        elif tag == "input" and (attrs["type"] not in ("radio", "checkbox") or "checked" in attrs):
            ticked = "on" if attrs["type"] == "checkbox" else ""
            self.forms[-1]["values"][attrs["name"]] = attrs.get("value", ticked)
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "option":
            if "selected" in attrs or self._select not in self.forms[-1]["values"]:
                self.forms[-1]["values"][self._select] = attrs["value"]
        elif tag in ("a", "button"):
            self._labelled = attrs | {"text": "", "within": self.forms[-1] if self.forms else None}
            (self.links if tag == "a" else self.buttons).append(self._labelled)

    def handle_endtag(self, tag):
        if tag in ("a", "button"):
            self._labelled = None

    def handle_data(self, data):
        if self._labelled:
            self._labelled["text"] += data


class Page:
    """One tab. It keeps what it was sent, whatever other tabs do later."""

    def __init__(self, client, response, url):
        self.client, self.response, self.url = client, response, url
        self.status = response.status_code
        self.html = response.content.decode()
        self.text = " ".join(unescape(re.sub(r"<[^>]+>", "", self.html)).split())
        self.controls = _Controls(self.html)

    @property
    def values(self):
        return self.controls.forms[0]["values"]

    @property
    def stripe_url(self):
        assert self.status == 303, self.text
        return self.response["Location"]

    def error(self, field):
        found = re.search(rf'id="(?:id_)?{re.escape(field)}_error">(.*?)<', self.html)
        return unescape(found[1]) if found else None

    def press(self, label, values=None):
        button = next(b for b in self.controls.buttons if label in b["text"])
        named = (f for f in self.controls.forms if f.get("id") == button.get("form"))
        form = next(named) if "form" in button else button["within"]
        pressed = {button["name"]: button["value"]} if "name" in button else {}
        send = self.client.get if form.get("method") == "get" else self.client.post
        response = send(form["action"], form["values"] | pressed | (values or {}))
        return _arrive(self.client, response, form["action"])

    def follow(self, label):
        return self.open(next(a["href"] for a in self.controls.links if label in a["text"]))

    def open(self, url):
        return _arrive(self.client, self.client.get(url), url)

    def review(self, values=None):
        return self.press("Review your order", DETAILS | (values or {}))

    def pay(self):
        return self.press("Continue to payment", {"accept_terms": "on"})

    def twin(self):
        """The same tab, for a second click from another thread."""
        client = Client(enforce_csrf_checks=True)
        client.cookies = copy.deepcopy(self.client.cookies)
        return Page(client, self.response, self.url)


def visit(url):
    """Open an address in a new browser."""
    client = Client(enforce_csrf_checks=True)
    return _arrive(client, client.get(url), url)


def _arrive(client, response, url):
    while response.get("Location", "").startswith("/"):
        url = response["Location"]
        response = client.get(url)
    return Page(client, response, url)
