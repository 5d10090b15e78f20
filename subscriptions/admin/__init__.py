from subscriptions.admin import (
    catalog,
    customers,
    disputes,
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
    "disputes",
    "emails",
    "incidents",
    "rates",
    "shop",
    "signups",
    "subscriptions",
    "tokens",
]
