"""A page's forms, buttons and links, as a browser with no JavaScript sees them."""

from html.parser import HTMLParser
from typing import Any


class Controls(HTMLParser):
    """Each form's action and values, each button with its form, and each link."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.forms: list[dict[str, Any]] = []
        self.buttons: list[dict[str, Any]] = []
        self.links: list[dict[str, Any]] = []
        self._select = ""
        self._labelled: dict[str, Any] | None = None
        self.feed(html)

    def press(self, label: str) -> tuple[str, str, dict[str, str]]:
        """The method, action and values that the first button with this label sends."""
        if (button := next((b for b in self.buttons if label in b["text"]), None)) is None:
            raise LookupError(f"No button says {label}: {[b['text'] for b in self.buttons]}")
        named = (f for f in self.forms if f.get("id") == button.get("form"))
        form = next(named) if "form" in button else button["within"]
        pressed = {button["name"]: button["value"]} if "name" in button else {}
        return form.get("method", "get"), form["action"], form["values"] | pressed

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        has: dict[str, Any] = dict(attrs)
        if tag == "form":
            self.forms.append(has | {"values": {}})
        elif tag == "input" and (has["type"] not in ("radio", "checkbox") or "checked" in has):
            ticked = "on" if has["type"] == "checkbox" else ""
            self.forms[-1]["values"][has["name"]] = has.get("value", ticked)
        elif tag == "select":
            self._select = has["name"]
        elif tag == "option":
            if "selected" in has or self._select not in self.forms[-1]["values"]:
                self.forms[-1]["values"][self._select] = has["value"]
        elif tag in ("a", "button"):
            self._labelled = has | {"text": "", "within": self.forms[-1] if self.forms else None}
            (self.links if tag == "a" else self.buttons).append(self._labelled)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("a", "button"):
            self._labelled = None

    def handle_data(self, data: str) -> None:
        if self._labelled:
            self._labelled["text"] += data
