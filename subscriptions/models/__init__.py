from subscriptions.models.catalog import Cadence, Grind, Product, Roast, TaxClass, Variant
from subscriptions.models.rates import ShippingMethod, ShippingZone, TaxRate
from subscriptions.models.signup import Signup, SignupItem
from subscriptions.models.subscription import Cycle, Item, Selection, Subscription

__all__ = [
    "Cadence",
    "Cycle",
    "Grind",
    "Item",
    "Product",
    "Roast",
    "Selection",
    "ShippingMethod",
    "ShippingZone",
    "Signup",
    "SignupItem",
    "Subscription",
    "TaxClass",
    "TaxRate",
    "Variant",
]
