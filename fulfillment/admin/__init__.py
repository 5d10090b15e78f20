from fulfillment.admin import calendar, invoices, refunds, tasks

__all__ = ["calendar", "invoices", "refunds", "tasks"]
