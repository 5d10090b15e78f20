"""Pages for money. Invoices and checkouts are registered by the layers that add to them."""

from billing.admin import attempts, events, ledger, restores, stoppages

__all__ = ["attempts", "events", "ledger", "restores", "stoppages"]
