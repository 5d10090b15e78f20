import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import billing.ops.clock


class Migration(migrations.Migration):
    dependencies = [
        ("billing", "0011_invoice_purpose"),
    ]

    operations = [
        migrations.AddField(
            model_name="dispute",
            name="ships_anyway",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="refund",
            name="repays",
            field=models.PositiveBigIntegerField(
                db_default=0,
                default=0,
                help_text="The part of the amount that pays the invoice's debt.",
            ),
        ),
        migrations.AlterField(
            model_name="accountname",
            name="account",
            field=models.CharField(
                choices=[
                    ("stripe_balance", "Stripe balance"),
                    ("held", "Held by Stripe"),
                    ("bank", "Bank"),
                    ("advances", "Advances from Stripe"),
                    ("loans", "Loans through Stripe"),
                    ("deferred_revenue", "Deferred revenue"),
                    ("tax_payable", "Tax payable"),
                    ("customer_credit", "Customer credit"),
                    ("refunds_owed", "Refunds owed"),
                    ("unapplied", "Unapplied payments"),
                    ("sales", "Sales"),
                    ("shipping", "Shipping"),
                    ("discounts", "Discounts"),
                    ("refunds", "Refunds"),
                    ("other_income", "Other income"),
                    ("fees", "Stripe fees"),
                    ("fee_tax", "Tax on Stripe fees"),
                    ("climate", "Climate contributions"),
                    ("disputes", "Disputes"),
                    ("written_off", "Differences written off"),
                    ("exchange", "Currency exchange"),
                    ("opening", "Opening balance"),
                ],
                editable=False,
                max_length=24,
                unique=True,
            ),
        ),
        migrations.AlterField(
            model_name="ledgerentry",
            name="kind",
            field=models.CharField(
                choices=[
                    ("payment", "Payment"),
                    ("surplus", "Payment that was not owed"),
                    ("shipment", "Shipment"),
                    ("canceled", "Canceled shipment"),
                    ("refund", "Refund"),
                    ("refund_failed", "Failed refund"),
                    ("debt", "Refund owed, or settled"),
                    ("credit", "Store credit given or lost"),
                    ("dispute", "Dispute"),
                    ("fee", "Stripe fee"),
                    ("payout", "Payout"),
                    ("payout_failed", "Failed payout"),
                    ("hold", "Held or released by Stripe"),
                    ("advance", "Advance, or its funding"),
                    ("loan", "Loan, or a repayment"),
                    ("climate", "Climate contribution"),
                    ("moved", "Moved to its own account"),
                    ("other", "Not made by Nextbag"),
                    ("opening", "Opening balance"),
                    ("exchange", "Currency exchange"),
                    ("adjustment", "Difference resolved"),
                ],
                max_length=24,
            ),
        ),
        migrations.AlterField(
            model_name="ledgerline",
            name="account",
            field=models.CharField(
                choices=[
                    ("stripe_balance", "Stripe balance"),
                    ("held", "Held by Stripe"),
                    ("bank", "Bank"),
                    ("advances", "Advances from Stripe"),
                    ("loans", "Loans through Stripe"),
                    ("deferred_revenue", "Deferred revenue"),
                    ("tax_payable", "Tax payable"),
                    ("customer_credit", "Customer credit"),
                    ("refunds_owed", "Refunds owed"),
                    ("unapplied", "Unapplied payments"),
                    ("sales", "Sales"),
                    ("shipping", "Shipping"),
                    ("discounts", "Discounts"),
                    ("refunds", "Refunds"),
                    ("other_income", "Other income"),
                    ("fees", "Stripe fees"),
                    ("fee_tax", "Tax on Stripe fees"),
                    ("climate", "Climate contributions"),
                    ("disputes", "Disputes"),
                    ("written_off", "Differences written off"),
                    ("exchange", "Currency exchange"),
                    ("opening", "Opening balance"),
                ],
                max_length=24,
            ),
        ),
        migrations.CreateModel(
            name="Debt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("failed", "A refund did not go through"),
                            ("canceled", "Canceled in a dispute that left us the money"),
                            ("repaid", "Repaid"),
                            ("charged_back", "Moved by the bank in a dispute"),
                            ("written_off", "Written off"),
                        ],
                        max_length=16,
                    ),
                ),
                ("amount", models.BigIntegerField()),
                ("tax", models.BigIntegerField(help_text="The part of the amount that is tax.")),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "invoice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="debts",
                        to="billing.invoice",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="debt",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="6aabcf0ec38f0c5d6ddbccbd61749721bd1758d7",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_a378a",
                    table="billing_debt",
                    when="BEFORE",
                ),
            ),
        ),
    ]
