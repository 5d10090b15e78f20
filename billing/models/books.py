"""How the ledger is closed, and named for accounting software."""

import pgtrigger
from django.core.validators import RegexValidator
from django.db import models

from billing.models.ledger import Account
from billing.ops import clock

# The journal has to hold these exactly as they are, and may be opened in a spreadsheet.
NOT_A_FORMULA = RegexValidator(r"\A\w", "Begin with a letter or a digit.")

XERO_CODES = {
    Account.STRIPE_BALANCE: "615",
    Account.BANK: "616",
    Account.HELD: "617",
    Account.ADVANCES: "838",
    Account.LOANS: "839",
    Account.DEFERRED_REVENUE: "835",
    Account.TAX_PAYABLE: "821",
    Account.CUSTOMER_CREDIT: "836",
    Account.REFUNDS_OWED: "834",
    Account.UNAPPLIED: "837",
    Account.SALES: "200",
    Account.SHIPPING: "205",
    Account.DISCOUNTS: "210",
    Account.REFUNDS: "215",
    Account.OTHER_INCOME: "260",
    Account.FEES: "404",
    Account.DISPUTES: "405",
    Account.WRITTEN_OFF: "406",
    Account.EXCHANGE: "407",
    Account.FEE_TAX: "409",
    Account.CLIMATE: "410",
    Account.OPENING: "840",
}


class MonthClose(models.Model):
    """A closed month. Nothing more is booked on or before its last day."""

    ends_on = models.DateField(unique=True)
    closed_at = models.DateTimeField(default=clock.now)

    class Meta:
        default_permissions = ()
        permissions = [
            ("view_finance", "Can see the finance reports, and export journals"),
            ("close_month", "Can close a month"),
        ]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"{self.ends_on:%B %Y}"

    @property
    def public_id(self) -> str:
        return f"month-{self.ends_on:%Y-%m}"


class AccountName(models.Model):
    account = models.CharField(max_length=24, choices=Account, unique=True, editable=False)
    quickbooks_name = models.CharField(
        "QuickBooks name",
        max_length=200,
        validators=[NOT_A_FORMULA],
        help_text="Write a sub-account as Parent:Child.",
    )
    xero_code = models.CharField(max_length=10, validators=[NOT_A_FORMULA])
    xero_tax_rate = models.CharField(
        max_length=50,
        default="Tax Exempt",
        validators=[NOT_A_FORMULA],
        help_text="The full name of a rate of 0%: tax has an account of its own.",
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.get_account_display()

    @classmethod
    def by_account(cls) -> dict[str, "AccountName"]:
        """Every account's names, by account. One that has no row gets one, with the defaults."""
        names = {name.account: name for name in cls.objects.all()}
        missing = [
            cls(account=account, quickbooks_name=account.label, xero_code=code)
            for account, code in XERO_CODES.items()
            if account not in names
        ]
        AccountName.objects.bulk_create(missing, ignore_conflicts=True)
        return {name.account: name for name in missing} | names
