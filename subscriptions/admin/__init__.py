from subscriptions.admin import (
    catalog,
    customers,
    emails,
    incidents,
    rates,
    shop,
    signups,
    subscriptions,
    tokens,
)

__all__ = [
    "catalog",
    "customers",
    "emails",
    "incidents",
    "rates",
    "shop",
    "signups",
    "subscriptions",
    "tokens",
]
