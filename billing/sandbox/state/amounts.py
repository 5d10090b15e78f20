"""Stripe's rules for amounts, which are always integers in minor units."""

import re
from decimal import Decimal

from billing.sandbox.state.errors import ApiError

MAXIMUM = 99_999_999
# In whole units, as Stripe publishes them. Kept apart from the shop's table, to catch its mistakes.
MINIMUMS = {
    "0.30": ("gbp",),
    "2.00": ("aed", "myr", "pln", "ron"),
    "2.50": ("dkk",),
    "3.00": ("nok", "sek"),
    "4.00": ("hkd",),
    "10": ("mxn", "thb"),
    "15.00": ("czk",),
    "175.00": ("huf",),
}
DEFAULT_MINIMUM = 50
ZERO_DECIMAL = {
    *("bif", "clp", "djf", "gnf", "jpy", "kmf", "krw", "mga"),
    *("pyg", "rwf", "vnd", "vuv", "xaf", "xof", "xpf"),
}
THREE_DECIMAL = {"bhd", "jod", "kwd", "omr", "tnd"}
SYMBOLS = {"usd": "$", "eur": "€", "gbp": "£", "jpy": "¥", "cad": "CA$", "aud": "A$", "nzd": "NZ$"}


def check_currency(currency: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{3}", currency):
        raise ApiError(f"Invalid currency: {currency}.", param="currency")
    return currency.lower()


def _minimum(currency: str) -> int:
    listed = (int(Decimal(least) * 100) for least, names in MINIMUMS.items() if currency in names)
    return next(listed, DEFAULT_MINIMUM)


def check_amount(amount: int, currency: str, settled: tuple[int, str] | None = None) -> None:
    """Refuse too small or too large an amount. The minimum applies to it as `settled`."""
    received, paid_out_in = settled or (amount, currency)
    if received < (minimum := _minimum(paid_out_in)):
        verb = "be" if paid_out_in == currency else "convert to"
        message = f"Amount must {verb} at least {display(minimum, paid_out_in)}."
        raise ApiError(message, code="amount_too_small", param="amount")
    if amount > MAXIMUM:
        message = f"Amount must be no more than {display(MAXIMUM, currency)}."
        raise ApiError(message, code="amount_too_large", param="amount")


def fee(amount: int) -> int:
    """Stripe's fee for a charge: 2.9% rounded half up, plus 30."""
    return (amount * 29 + 500) // 1000 + 30


def display(amount: int, currency: str) -> str:
    digits = 0 if currency in ZERO_DECIMAL else 3 if currency in THREE_DECIMAL else 2
    whole, fraction = divmod(amount, 10**digits)
    number = f"{whole:,}.{fraction:0{digits}}" if digits else f"{whole:,}"
    return SYMBOLS.get(currency, f"{currency.upper()} ") + number
