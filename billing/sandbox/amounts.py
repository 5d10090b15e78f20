"""Stripe's rules for amounts, which are always integers in minor units."""

import re

from billing.sandbox.errors import ApiError

MAXIMUM = 99_999_999
MINIMUMS = {"gbp": 30, "dkk": 250, "sek": 300, "nok": 300, "hkd": 400, "mxn": 1000}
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


def check_amount(amount: int, currency: str) -> None:
    minimum = MINIMUMS.get(currency, DEFAULT_MINIMUM)
    if amount < minimum:
        message = f"Amount must be at least {display(minimum, currency)}."
        raise ApiError(message, code="amount_too_small", param="amount")
    if amount > MAXIMUM:
        message = f"Amount must be no more than {display(MAXIMUM, currency)}."
        raise ApiError(message, code="amount_too_large", param="amount")


def fee(amount: int) -> int:
    """2.9% rounded half up, plus 30."""
    return (amount * 29 + 500) // 1000 + 30


def display(amount: int, currency: str) -> str:
    digits = 0 if currency in ZERO_DECIMAL else 3 if currency in THREE_DECIMAL else 2
    whole, fraction = divmod(amount, 10**digits)
    number = f"{whole:,}.{fraction:0{digits}}" if digits else f"{whole:,}"
    return SYMBOLS.get(currency, f"{currency.upper()} ") + number
