from fulfillment.admin import calendar, invoices, shipments

__all__ = ["calendar", "invoices", "shipments"]
