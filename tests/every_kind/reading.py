"""Reads a page or an email into the passages that a person sees, and the ways on from it."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urlencode

UNSEEN = {"script", "style"}
# These run on within a passage. Any other element begins a new one.
INLINE = {"a", "b", "strong", "em", "i", "span", "small", "time", "abbr", "mark"}
SPOKEN = ("title", "alt", "aria-label", "placeholder")


@dataclass
class Passage:
    text: str = ""
    # The heading of its column, or its term in a list of facts.
    label: str = ""
    # The words in it that are links.
    linked: list = field(default_factory=list)
    # Whether it is a field's value, or a cell of a file, and so not prose.
    is_value: bool = False


class Reading(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.passages, self.links, self.forms, self.frames = [], [], [], []
        self._now, self._label, self._columns, self._column = Passage(), "", [], 0
        self._hidden_by = self._select = None
        self._in_link = False
        self.feed(html)
        self._end_passage()

    def addresses_of_get_forms(self):
        """Where each form that changes nothing leads, if it is sent as it stands."""
        for form in self.forms:
            if form["method"] == "get":
                yield f"{form['action'].partition('#')[0]}?{urlencode(form['values'])}"

    def handle_starttag(self, tag, attrs):
        has = {name: value or "" for name, value in attrs}
        if tag not in INLINE:
            self._end_passage()
        elif tag == "span":  # stylesheets set spans apart
            self._now.text += " "
        # A box of code says that it is data, as it was stored or sent.
        if tag in UNSEEN or "nb-code" in has.get("class", "").split():
            self._hidden_by = tag
        self.passages += [Passage(has[name]) for name in SPOKEN if has.get(name)]
        self._note_ways_on(tag, has)
        self._note_field(tag, has)
        if tag == "table":
            self._columns = []
        elif tag == "tr":
            self._column = 0
        elif tag == "td":
            self._label = "".join(self._columns[self._column : self._column + 1])
        self._column += tag in ("td", "th")

    def _note_ways_on(self, tag, has):
        if tag in ("a", "link") and "href" in has:
            self.links.append(has["href"])
            self._in_link = tag == "a"
        elif tag == "img":
            self.links.append(has.get("src", ""))
        elif tag == "iframe":
            self.frames.append(has.get("srcdoc", ""))
        elif tag == "form":
            method = has.get("method", "get").lower()
            self.forms.append({"method": method, "action": has.get("action", ""), "values": {}})

    def _note_field(self, tag, has):
        values, kind = self.forms[-1]["values"] if self.forms else {}, has.get("type")
        if tag == "select":
            self._select = has.get("name")
        elif tag == "option" and self._select and ("selected" in has or self._select not in values):
            values[self._select] = has.get("value", "")
        elif tag == "button" and has.get("name"):
            values.setdefault(has["name"], has.get("value", ""))
        elif tag == "input" and "name" in has:
            if kind not in ("radio", "checkbox") or "checked" in has:
                values[has["name"]] = has.get("value", "")
            if kind not in ("radio", "checkbox", "hidden") and has.get("value"):
                self.passages.append(Passage(has["value"], has["name"], is_value=True))

    def handle_endtag(self, tag):
        text = " ".join(self._now.text.split())
        if tag == "a":
            self._in_link = False
        if tag == self._hidden_by:
            self._hidden_by = None
        if tag not in INLINE:
            self._end_passage()
        if tag == "dt":
            self._label = text
        elif tag == "th":
            self._columns.append(text or (self.passages[-1].text if self.passages else ""))
        elif tag in ("dd", "td"):
            self._label = ""

    def handle_data(self, data):
        if not self._hidden_by:
            self._now.text += data
            if self._in_link:
                self._now.linked.append(data.strip())

    def _end_passage(self):
        if text := " ".join(self._now.text.split()):
            self.passages.append(Passage(text, self._label, self._now.linked))
        self._now = Passage()
