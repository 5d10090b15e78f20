from subscriptions.admin import catalog, customers, rates, shop, signups, subscriptions

__all__ = ["catalog", "customers", "rates", "shop", "signups", "subscriptions"]
