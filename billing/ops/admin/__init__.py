"""What every admin page is built from, and the pages for staff, mail, alerts and audits."""

from billing.ops.admin import alerts, audit_trail, mail, staff
