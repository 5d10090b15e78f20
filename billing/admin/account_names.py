from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from billing.models import AccountName
from billing.ops.admin.pages import FixedPage


@admin.register(AccountName)
class AccountNameAdmin(FixedPage):
    introduction = (
        "What each of the ledger's accounts is called in the journal that you export. "
        "Make these accounts in QuickBooks or Xero before you import it."
    )
    list_display = ["__str__", "quickbooks_name", "xero_code", "xero_tax_rate"]
    list_editable = ["quickbooks_name", "xero_code", "xero_tax_rate"]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        AccountName.by_account()
        return super().changelist_view(request, extra_context)
