from fulfillment.admin import calendar, invoices, refunds, shipments

__all__ = ["calendar", "invoices", "refunds", "shipments"]
