from subscriptions.admin import (
    catalog,
    customers,
    disputes,
    emails,
    incidents,
    parcels,
    rates,
    sent_mail,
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
    "parcels",
    "rates",
    "sent_mail",
    "shop",
    "signups",
    "subscriptions",
    "tokens",
]
