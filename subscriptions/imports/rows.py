"""One row of a file, as an entry. It reports all of its faults at once."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from billing import money
from billing.address import Address
from billing.models.customer import ADDRESS_FIELDS
from billing.ops.files.tables import Row, Table
from billing.ops.models import Shop
from subscriptions.catalog.order_checks import GiftOrder
from subscriptions.catalog.typed_text import longest
from subscriptions.imports import layouts, values, woocommerce
from subscriptions.imports.entries import Entry, Fault, Line
from subscriptions.imports.layouts import Options
from subscriptions.imports.lookups import Places, Products
from subscriptions.models import ShippingMethod
from subscriptions.models.gift import LONGEST_MESSAGE
from subscriptions.models.subscription import MAX_QUANTITY
from subscriptions.pricing import NO_DEAL, Deal
from subscriptions.schedule import Interval, Schedule

Cells = dict[str, str]
Value = TypeVar("Value")
LONGEST = {name: longest(name) for name in (*ADDRESS_FIELDS, "email", "discount_code")} | {
    "old_id": 120,
    "country": 80,
}
# Where a field comes from, if the file has no column of that name.
INSTEAD = {
    "name": "last_name",
    "cadence": "cadence_unit",
    **dict.fromkeys(["sku", "quantity", "total"], "order_items"),
}
MOST_BOXES = 52


class RowReader:
    def __init__(self, shop: Shop, table: Table, options: Options) -> None:
        self.shop, self.today, self.columns = shop, shop.today(), table.columns
        self.woo = layouts.is_woocommerce(table)
        self.products, self.places = Products(options.products), Places()
        self.faults: list[Fault] = []
        self.needs_order = False
        order = options.date_order or values.date_order(
            cell for row in table.rows(*layouts.DATES) for cell in row.cells.values()
        )
        remembered = lru_cache(10_000)
        self.day = remembered(partial(values.day, order=order, zone=shop.zone, in_utc=self.woo))
        self.amount = remembered(partial(values.amount, currency=shop.currency))
        self.cadence, self.status = remembered(values.cadence), remembered(values.status)

    def fault(self, row: int, field: str, message: str) -> None:
        source = field if field in self.columns else INSTEAD.get(field, field)
        self.faults.append(Fault(row, self.columns.get(source, field), message))

    def _read(self, cells: Cells, field: str, parse: Callable[[str], Value]) -> Value | None:
        """Read one cell. Returns None if it is empty or wrong."""
        try:
            return parse(cells[field]) if cells.get(field) else None
        except ValueError as error:
            asks = isinstance(error, values.OrderNeededError)
            if not (asks and self.needs_order):
                self.fault(self.row, field, str(error))
            self.needs_order |= asks
            self.bad = True
            return None

    def _refuse(self, field: str, message: str) -> None:
        self.fault(self.row, field, message)
        self.bad = True

    def _count(self, cells: Cells, field: str, least: int, most: int) -> int | None:
        return self._read(cells, field, lambda text: values.count(text, least, most))

    def entry(self, row: Row) -> Entry | None:
        self.row, self.bad = row.number, False
        if row.too_long:
            self._refuse("", "The row has more cells than the header. Is a comma unquoted?")
            return None
        cells = self._joined(woocommerce.subscription(row.cells) if self.woo else row.cells)
        self._check_text(cells)
        status = self._read(cells, "status", self.status) or "active"
        dates: dict[str, Any] = {
            name: self._read(cells, name, self.day)
            for name in ("anchor", "paused_until", "ends_on")
        }
        next_on = self._read(cells, "next_renewal", self.day)
        if status in ("active", "past_due") and cells.get("next_renewal", "") in values.NO_DATE:
            # WooCommerce leaves it out where the last payment of a fixed term has been made.
            next_on = dates["ends_on"]
            if not next_on:
                self._refuse("next_renewal", "An active subscription needs its next renewal date.")
        if status != "expired" and (dates["ends_on"] or date.max) <= self.today:
            status = "canceled_pending"
        interval = self._read(cells, "cadence", self.cadence)
        deal, address = self._deal(cells), self._address(cells)
        method = self._method(cells, address) if address else None
        charged = self._boxes_a_charge(cells, interval)
        items = woocommerce.items(cells["order_items"]) if cells.get("order_items") else [cells]
        lines = [line for item in items if (line := self._line(item, charged))]
        ids = [
            self._read(cells, name, _stripe_id) or "" for name in ("stripe_customer", "stripe_card")
        ]
        rest: dict[str, Any] = {
            "skipped": self._read(cells, "skipped", self._days) or (),
            "boxes_owed": self._count(cells, "boxes_owed", 0, MOST_BOXES) or 0,
            "owed_contents": self._read(cells, "owed_contents", self._contents) or [],
            "is_gift": bool(self._read(cells, "gift", values.yes)),
            "credit": self._read(cells, "credit", self.amount) or 0,
        }
        rest["unredeemed"] = gift = self._unredeemed(cells, next_on, rest["boxes_owed"])
        rest["is_gift"] |= bool(gift)
        charges_left = self._count(cells, "charges_left", 1, 100)
        if self.bad or not (address and method and interval):
            return None
        entry = Entry(
            row=row.number,
            email=cells["email"].lower(),
            old_id=cells.get("old_id", ""),
            address=address,
            method=method,
            lines=lines,
            interval=interval,
            deal=deal,
            status=status,
            next_on=next_on,
            stripe_ids=(ids[0], ids[1]),
            no_card=cells.get("no_card") or "no token" * (not any(ids)),
            **dates,
            **rest,
        )
        self._count_from_the_charge(entry, charged, charges_left)
        return entry

    def _joined(self, cells: Cells) -> Cells:
        def join(*names: str) -> str:
            return " ".join(filter(None, map(cells.get, names)))

        found = {name: " ".join(cells.get(name, "").split()) for name in LONGEST}
        found["name"] = found["name"] or " ".join(join("first_name", "last_name").split())
        found["cadence"] = cells.get("cadence") or join("cadence_count", "cadence_unit")
        return cells | found

    def _check_text(self, cells: Cells) -> None:
        for name in ("email", "name", "address1", "cadence"):
            if not (cells[name] or (name == "address1" and _names_only_a_place(cells))):
                self._refuse(name, "It is empty.")
        for name, most in LONGEST.items():
            if len(cells[name].lower()) > most:
                self._refuse(name, f"It is longer than {most} characters.")
        self._read(cells, "email", _email)
        if re.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", cells["old_id"]):
            self._refuse(
                "old_id", "A spreadsheet has rounded this id. Use the file as it was saved."
            )
        if cells.get("currency", "").upper() not in ("", self.shop.currency):
            self._refuse("currency", f"The shop sells in {self.shop.currency} only.")

    def _unredeemed(self, cells: Cells, send_on: date | None, boxes: int) -> GiftOrder | None:
        if not (email := self._read(cells, "gift_for", _email)):
            return None
        gift = GiftOrder(
            email=email.lower(),
            sender=" ".join(cells.get("gift_from", "").split()) or cells["name"],
            message=cells.get("gift_message", ""),
            send_on=send_on.isoformat() if send_on else "",
            asks_address=bool(self._read(cells, "gift_asks_address", values.yes)),
        )
        for name, text, most in (
            ("gift_for", gift.email, LONGEST["email"]),
            ("gift_from", gift.sender, LONGEST["name"]),
            ("gift_message", gift.message, LONGEST_MESSAGE),
        ):
            if len(text) > most:
                self._refuse(name, f"It is longer than {most} characters.")
        if not boxes:
            self._refuse("boxes_owed", "A gift needs its number of boxes.")
        return gift

    def _days(self, text: str) -> tuple[date, ...]:
        return tuple(sorted(filter(None, map(self.day, text.split()))))

    def _contents(self, text: str) -> list[list[Any]]:
        found: list[list[Any]] = []
        try:
            lines = [list(map(str, line)) for line in json.loads(text)]
        except (ValueError, TypeError, RecursionError):
            lines = [[]]
        for line in lines:
            if len(line) != 4:
                raise ValueError('Write it as [["SKU", "roast", "grind", 1]].')
            size, roast, grind = self.products.choose(line[0], "", line[1], line[2])
            quantity = values.count(line[3], 1, MAX_QUANTITY)
            found.append([size.sku, str(roast or ""), str(grind or ""), quantity])
        return found

    def _address(self, cells: Cells) -> Address | None:
        try:
            typed = Address(**{name: cells[name] for name in ADDRESS_FIELDS})
            return self.places.check(typed, only_place=_names_only_a_place(cells))
        except ValidationError as error:
            for name, messages in error.message_dict.items():
                self._refuse(
                    name, f"{values.quoted(cells[name])}: " * bool(cells[name]) + messages[0]
                )
            return None

    def _method(self, cells: Cells, address: Address) -> ShippingMethod | None:
        name = cells.get("shipping_method", "")
        return self._read(cells, "country", lambda _: self.places.method(address, name))

    def _line(self, cells: Cells, boxes: int) -> Line | None:
        """Read one item. `boxes` is how many boxes the file's price is for."""
        if not cells.get("sku"):
            self._refuse("sku", "The row names no product.")
        others = [cells.get(name, "") for name in ("variant", "roast", "grind")]
        choice = self._read(cells, "sku", lambda sku: self.products.choose(sku, *others))
        quantity = self._count(cells, "quantity", 1, MAX_QUANTITY) or 1
        price = self._read(cells, "price", self.amount)
        if price is not None:
            price = values.share(
                money.exactly(price, self.shop.currency), boxes, self.shop.currency
            )
        if cells.get("total"):
            price = self._read(cells, "total", partial(self._share, parts=quantity))
        coming = (
            self._read(cells, "next_price", self.amount),
            self._read(cells, "next_price_on", self.day),
        )
        if (coming[0] is None) != (coming[1] is None):
            self._refuse("next_price", "Give both the next price and its date, or neither.")
        once = bool(self._read(cells, "once", values.yes))
        if choice is None:
            return None
        return Line(
            choice, quantity, choice.variant.price if price is None else price, once, *coming
        )

    def _share(self, text: str, parts: int = 1) -> int:
        """Read an amount and divide it. WooCommerce writes a point, and up to six decimals."""
        total = values.figure(text, self.shop.currency, exact=False)
        if (share := values.share(total, parts, self.shop.currency)) > money.MAXIMUM_CHARGE:
            raise ValueError(f"{values.quoted(text)} is more than a card can be charged.")
        return share

    def _deal(self, cells: Cells) -> Deal:
        found: dict[str, Any] = {
            "term_boxes": self._count(cells, "boxes", 1, MOST_BOXES),
            "term_percent": self._count(cells, "prepaid_percent", 0, 100),
            "shipping_price": self._read(
                cells, "shipping_price", self._share if self.woo else self.amount
            ),
            "shipping_free_from": self._read(cells, "shipping_free_from", self.amount),
        }
        if gives := self._read(cells, "discount", self._discount):
            found |= gives | {
                "discount_code": cells["discount_code"] or "MOVED",
                "discount_boxes": self._count(cells, "discount_boxes", 0, 1000),
            }
        given = {name: value for name, value in found.items() if value is not None}
        return Deal(**given) if given else NO_DEAL

    def _discount(self, text: str) -> dict[str, Any]:
        if text.lower() == "free shipping":
            return {"discount_shipping": True}
        if text.endswith("%"):
            return {"discount_percent": values.count(text[:-1].strip(), 1, 100)}
        return {"discount_amount": self.amount(text)}

    def _boxes_a_charge(self, cells: Cells, interval: Interval | None) -> int:
        """Work out a term's boxes. Recharge shows one by charging less often than it ships."""
        if not (interval and cells.get("charge_count")):
            return 1
        unit = cells.get("charge_unit") or cells.get("cadence_unit", "")
        charge = self._read(cells, "charge_count", lambda number: self.cadence(f"{number} {unit}"))
        if charge and (charge.unit != interval.unit or charge.count % interval.count):
            self._refuse("charge_count", "A charge has to be for a whole number of boxes.")
        return max(charge.count // interval.count, 1) if charge else 1

    def _count_from_the_charge(self, entry: Entry, boxes: int, charges_left: int | None) -> None:
        """Work out the prepaid boxes that come before the charge that a file gives."""
        if entry.next_on is None or (boxes == 1 and not charges_left):
            return
        schedule = Schedule(entry.next_on, entry.interval)
        if charges_left:
            entry.ends_on = schedule.nth((charges_left - 1) * boxes)
        if boxes > 1:
            entry.deal = replace(entry.deal, term_boxes=boxes)
            owed = [day for n in range(1 - boxes, 0) if (day := schedule.nth(n)) > self.today]
            if owed and not entry.boxes_owed and entry.status != "expired":
                earlier = map(schedule.nth, range(-boxes, -boxes - 48, -1))
                entry.anchor = next(
                    (day for day in earlier if day.day == schedule.anchor.day), None
                )
                entry.boxes_owed, entry.next_on = len(owed), owed[0]


def _email(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise ValueError(f"{values.quoted(text)} is not an email address.") from None
    return text


def _names_only_a_place(cells: Cells) -> bool:
    """Whether the row has no street and needs none, since a gift's recipient is to give it.

    An ended row of that kind carries the store credit of the gift's buyer.
    """
    sends_nothing = bool(cells.get("gift_for")) or cells.get("status") == "expired"
    with suppress(ValueError):
        asks = values.yes(cells.get("gift_asks_address", ""))
        return asks and sends_nothing and not cells["address1"]
    return False


def _stripe_id(text: str) -> str:
    """Read a Stripe id. Another processor's token is none, and its owner is asked for a card."""
    return text if re.fullmatch(r"[a-z]+_\w{1,240}", text, re.ASCII) else ""
