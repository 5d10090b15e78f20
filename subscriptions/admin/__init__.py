from subscriptions.admin import (
    catalog,
    customers,
    emails,
    rates,
    shop,
    signups,
    subscriptions,
    tokens,
)

__all__ = ["catalog", "customers", "emails", "rates", "shop", "signups", "subscriptions", "tokens"]
