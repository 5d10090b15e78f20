from fulfillment.admin import calendar, invoices, refunds, tasks
