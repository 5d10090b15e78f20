"""What every admin page is built from, and the pages for staff, mail and the audit trail."""

from billing.ops.admin import audit_trail, mail, staff

__all__ = ["audit_trail", "mail", "staff"]
