import pgtrigger
from django.db import models

from billing.models.invoice import Invoice
from billing.ops import clock

BALANCED = """
IF (SELECT sum(amount) FROM billing_ledgerline WHERE entry_id = NEW.entry_id) <> 0 THEN
    RAISE EXCEPTION 'A ledger entry does not balance' USING ERRCODE = 'check_violation';
END IF;
RETURN NULL;
"""


class Account(models.TextChoices):
    STRIPE_BALANCE = "stripe_balance"
    DEFERRED_REVENUE = "deferred_revenue"
    TAX_PAYABLE = "tax_payable"
    SALES = "sales"
    SHIPPING = "shipping"
    DISCOUNTS = "discounts"
    UNAPPLIED = "unapplied", "Unapplied payments"


class LedgerEntry(models.Model):
    class Kind(models.TextChoices):
        PAYMENT = "payment"
        SURPLUS = "surplus", "Payment that was not owed"
        SHIPMENT = "shipment"

    kind = models.CharField(max_length=24, choices=Kind)
    # The public id of the attempt or shipment that caused it.
    source = models.CharField(max_length=255)
    invoice = models.ForeignKey(
        Invoice, models.PROTECT, null=True, blank=True, related_name="ledger_entries"
    )
    currency = models.CharField(max_length=3)
    booked_on = models.DateField(db_index=True)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        verbose_name_plural = "ledger entries"
        constraints = [models.UniqueConstraint(fields=["source", "kind"], name="booked_once")]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.source}"


class LedgerLine(models.Model):
    entry = models.ForeignKey(LedgerEntry, models.PROTECT, related_name="lines")
    account = models.CharField(max_length=24, choices=Account)
    amount = models.BigIntegerField(help_text="A debit is positive and a credit negative.")

    class Meta:
        ordering = ["id"]
        triggers = [
            pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete),
            pgtrigger.Trigger(
                name="balanced",
                when=pgtrigger.After,
                operation=pgtrigger.Insert,
                timing=pgtrigger.Deferred,
                func=BALANCED,
            ),
        ]

    def __str__(self) -> str:
        return self.get_account_display()
