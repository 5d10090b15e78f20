"""The posting rules. A debit is positive and a credit negative."""

from dataclasses import dataclass

from billing.models import Account, Attempt, ForgottenPayment, Invoice, LedgerEntry, LedgerLine
from billing.ops.models import Shop


@dataclass(frozen=True)
class Revenue:
    """What one parcel earns when it ships, net of tax."""

    sales: int = 0
    shipping: int = 0
    discount: int = 0

    @property
    def net(self) -> int:
        return self.sales + self.shipping - self.discount


def post_payment(shop: Shop, attempt: Attempt) -> None:
    invoice = attempt.invoice
    amounts = {
        Account.STRIPE_BALANCE: invoice.total,
        Account.DEFERRED_REVENUE: invoice.tax - invoice.total,
        Account.TAX_PAYABLE: -invoice.tax,
    }
    _post(shop, LedgerEntry.Kind.PAYMENT, attempt.public_id, invoice, invoice.currency, amounts)


def post_surplus(shop: Shop, attempt: Attempt, currency: str) -> None:
    amounts = {
        Account.STRIPE_BALANCE: attempt.amount_received,
        Account.UNAPPLIED: -attempt.amount_received,
    }
    _post(shop, LedgerEntry.Kind.SURPLUS, attempt.public_id, attempt.invoice, currency, amounts)


def post_unplaced(shop: Shop, payment: ForgottenPayment) -> None:
    amounts = {Account.STRIPE_BALANCE: payment.amount, Account.UNAPPLIED: -payment.amount}
    _post(shop, LedgerEntry.Kind.SURPLUS, payment.stripe_intent_id, None, payment.currency, amounts)


def post_shipment(shop: Shop, *, source: str, invoice: Invoice, revenue: Revenue) -> None:
    amounts = {
        Account.DEFERRED_REVENUE: revenue.net,
        Account.DISCOUNTS: revenue.discount,
        Account.SALES: -revenue.sales,
        Account.SHIPPING: -revenue.shipping,
    }
    _post(shop, LedgerEntry.Kind.SHIPMENT, source, invoice, invoice.currency, amounts)


def _post(
    shop: Shop,
    kind: LedgerEntry.Kind,
    source: str,
    invoice: Invoice | None,
    currency: str,
    amounts: dict[Account, int],
) -> None:
    if not any(amounts.values()):
        return
    entry = LedgerEntry.objects.create(
        kind=kind, source=source, invoice=invoice, currency=currency, booked_on=shop.today()
    )
    LedgerLine.objects.bulk_create(
        LedgerLine(entry=entry, account=account, amount=amount)
        for account, amount in amounts.items()
        if amount
    )
