import datetime
import functools

import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import billing.ops.clock
import billing.ops.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Breaker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("opened_at", models.DateTimeField(blank=True, null=True)),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "endpoint",
                    models.CharField(
                        blank=True, help_text="Whose failures opened it.", max_length=40
                    ),
                ),
                ("relapses", models.PositiveSmallIntegerField(default=0)),
                ("answered_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="RateBucket",
            fields=[
                ("name", models.CharField(max_length=80, primary_key=True, serialize=False)),
                ("free_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Stoppage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("switch", "Paused by staff"),
                            ("declines", "Paused after a wave of declines"),
                            ("restore", "Paused after a restore"),
                            ("provider", "The provider was failing"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "percent",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="The share that still ran."
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("began_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("ended_at", models.DateTimeField(blank=True, db_index=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SweepCursor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("since", models.BigIntegerField(default=0)),
                ("newest", models.BigIntegerField(default=0)),
                ("caught_up_at", models.DateTimeField(blank=True, null=True)),
                ("database", models.CharField(blank=True, max_length=120)),
                ("database_since", models.DateTimeField(blank=True, null=True)),
                ("vouched", models.BooleanField(default=False)),
                ("pass_began_at", models.DateTimeField(blank=True, null=True)),
                ("pass_newest", models.BigIntegerField(default=0)),
                ("pass_after", models.CharField(blank=True, max_length=255)),
                ("last_error", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="CallCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("endpoint", models.CharField(max_length=40)),
                ("calls", models.PositiveIntegerField()),
                ("failures", models.PositiveIntegerField()),
                (
                    "milliseconds",
                    models.PositiveBigIntegerField(help_text="Of all the calls together."),
                ),
                ("slowest", models.PositiveIntegerField(help_text="In milliseconds.")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("at", "endpoint"), name="one_call_count")
                ],
            },
        ),
        migrations.CreateModel(
            name="Customer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("customer",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("email", models.EmailField(max_length=254, unique=True)),
                ("name", models.CharField(max_length=120)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "user",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="customer",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Checkout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("set_aside_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("checkout",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("signup", "Signup"),
                            ("pay_now", "Pay Now"),
                            ("save_card", "Save Card"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("complete", "Complete"),
                            ("expired", "Expired"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("reference", models.CharField(db_index=True, max_length=80)),
                ("scope", models.CharField(max_length=120)),
                ("email", models.EmailField(max_length=254)),
                ("name", models.CharField(max_length=120)),
                (
                    "key",
                    models.CharField(max_length=255, unique=True, verbose_name="idempotency key"),
                ),
                ("params", models.JSONField()),
                ("stripe_id", models.CharField(blank=True, db_index=True, max_length=255)),
                ("url", models.TextField(blank=True)),
                ("giving_up", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("read_after", models.DateTimeField()),
                (
                    "customer",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="checkouts",
                        to="billing.customer",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Card",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("card",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("stripe_id", models.CharField(max_length=255, unique=True)),
                ("stripe_customer_id", models.CharField(db_index=True, max_length=255)),
                ("brand", models.CharField(blank=True, max_length=32)),
                ("last4", models.CharField(blank=True, max_length=4, verbose_name="last four")),
                ("exp_month", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("exp_year", models.PositiveSmallIntegerField(blank=True, null=True)),
                (
                    "refused_code",
                    models.CharField(
                        blank=True,
                        help_text="The hard decline after which it is not tried again.",
                        max_length=64,
                    ),
                ),
                (
                    "from_guest",
                    models.BooleanField(
                        default=False, help_text="Given by a buyer who was not signed in."
                    ),
                ),
                (
                    "detached",
                    models.BooleanField(default=False, help_text="Removed at the provider."),
                ),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cards",
                        to="billing.customer",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EventReceipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("set_aside_at", models.DateTimeField(blank=True, editable=False, null=True)),
                ("stripe_id", models.CharField(max_length=255, unique=True)),
                ("type", models.CharField(max_length=250)),
                (
                    "source",
                    models.CharField(
                        choices=[("webhook", "Webhook"), ("sweep", "Sweep")], max_length=8
                    ),
                ),
                ("urgent", models.BooleanField(default=False)),
                ("received_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("processed_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "Stripe event",
                "indexes": [
                    models.Index(
                        condition=models.Q(("processed_at", None)),
                        fields=["-urgent", "id"],
                        name="event_unprocessed",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Invoice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("set_aside_at", models.DateTimeField(blank=True, editable=False, null=True)),
                ("name", models.CharField(max_length=120)),
                ("address1", models.CharField(max_length=120, verbose_name="address")),
                (
                    "address2",
                    models.CharField(
                        blank=True, max_length=120, verbose_name="address, second line"
                    ),
                ),
                ("city", models.CharField(max_length=80)),
                ("region", models.CharField(blank=True, max_length=80)),
                ("postcode", models.CharField(blank=True, max_length=20)),
                ("country", models.CharField(max_length=2)),
                ("phone", models.CharField(blank=True, max_length=32)),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("invoice",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("reference", models.CharField(max_length=80, unique=True)),
                ("labels", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("paid", "Paid"), ("void", "Void")],
                        default="open",
                        max_length=8,
                    ),
                ),
                ("currency", models.CharField(max_length=3)),
                ("subtotal", models.PositiveBigIntegerField()),
                ("shipping", models.PositiveBigIntegerField()),
                ("discount", models.PositiveBigIntegerField()),
                ("tax", models.PositiveBigIntegerField()),
                (
                    "tax_included",
                    models.PositiveBigIntegerField(help_text="The part of the tax inside prices."),
                ),
                ("total", models.PositiveBigIntegerField()),
                ("issued_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("paid_at", models.DateTimeField(blank=True, null=True)),
                ("voided_at", models.DateTimeField(blank=True, null=True)),
                (
                    "void_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("canceled", "Canceled"),
                            ("skipped", "Skipped"),
                            ("paused", "Paused"),
                            ("grace_ended", "Grace Ended"),
                        ],
                        max_length=16,
                    ),
                ),
                ("next_try_on", models.DateField(blank=True, null=True)),
                (
                    "requested_try",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("staff", "Staff"),
                            ("customer", "Customer"),
                            ("card_update", "The bank updated the card"),
                            ("checkout", "Hosted checkout"),
                            ("adopted", "Adopted after a restore"),
                            ("outside", "Outside Nextbag"),
                        ],
                        max_length=16,
                    ),
                ),
                ("declined_on", models.DateField(blank=True, null=True)),
                ("retries_used", models.PositiveSmallIntegerField(default=0)),
                (
                    "grace_ends_on",
                    models.DateField(blank=True, null=True, verbose_name="last day of grace"),
                ),
                ("counted_at", models.DateTimeField(blank=True, editable=False, null=True)),
                ("stopped_for", models.DurationField(default=datetime.timedelta, editable=False)),
                (
                    "card",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="invoices",
                        to="billing.card",
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="invoices",
                        to="billing.customer",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("set_aside_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("attempt",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("number", models.PositiveSmallIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("staff", "Staff"),
                            ("customer", "Customer"),
                            ("card_update", "The bank updated the card"),
                            ("checkout", "Hosted checkout"),
                            ("adopted", "Adopted after a restore"),
                            ("outside", "Outside Nextbag"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unknown", "Unknown"),
                            ("paid", "Paid"),
                            ("declined", "Declined"),
                            ("abandoned", "Abandoned"),
                        ],
                        default="unknown",
                        max_length=16,
                    ),
                ),
                (
                    "resolved",
                    models.BooleanField(
                        default=False, help_text="Paid, or seen to be unable to succeed any more."
                    ),
                ),
                ("giving_up", models.BooleanField(default=False)),
                (
                    "key",
                    models.CharField(max_length=200, unique=True, verbose_name="idempotency key"),
                ),
                ("params", models.JSONField(default=dict)),
                ("stripe_intent_id", models.CharField(blank=True, max_length=255)),
                ("stripe_charge_id", models.CharField(blank=True, max_length=255)),
                ("stripe_created_at", models.DateTimeField(blank=True, null=True)),
                ("amount_received", models.PositiveBigIntegerField(default=0)),
                (
                    "surplus",
                    models.BooleanField(default=False, help_text="Money that was not owed."),
                ),
                ("decline_code", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("settled_at", models.DateTimeField(blank=True, null=True)),
                (
                    "card",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="billing.card",
                    ),
                ),
                (
                    "checkout",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempt",
                        to="billing.checkout",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="attempts",
                        to="billing.invoice",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InvoiceLine",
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
                            ("item", "Item"),
                            ("shipping", "Shipping"),
                            ("discount", "Discount"),
                        ],
                        max_length=16,
                    ),
                ),
                ("sku", models.CharField(blank=True, max_length=64, verbose_name="SKU")),
                ("description", models.TextField()),
                ("quantity", models.PositiveIntegerField(default=1)),
                ("unit_price", models.BigIntegerField()),
                (
                    "invoice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lines",
                        to="billing.invoice",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="InvoiceTax",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80)),
                ("jurisdiction", models.CharField(max_length=120)),
                ("percent", models.DecimalField(decimal_places=4, max_digits=7)),
                ("included", models.BooleanField()),
                ("taxable", models.PositiveBigIntegerField()),
                ("amount", models.PositiveBigIntegerField()),
                (
                    "invoice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="taxes",
                        to="billing.invoice",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "invoice taxes",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="LedgerEntry",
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
                            ("payment", "Payment"),
                            ("surplus", "Payment that was not owed"),
                            ("shipment", "Shipment"),
                        ],
                        max_length=24,
                    ),
                ),
                ("source", models.CharField(max_length=255)),
                ("currency", models.CharField(max_length=3)),
                ("booked_on", models.DateField(db_index=True)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "invoice",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="ledger_entries",
                        to="billing.invoice",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "ledger entries",
            },
        ),
        migrations.CreateModel(
            name="LedgerLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "account",
                    models.CharField(
                        choices=[
                            ("stripe_balance", "Stripe Balance"),
                            ("deferred_revenue", "Deferred Revenue"),
                            ("tax_payable", "Tax Payable"),
                            ("sales", "Sales"),
                            ("shipping", "Shipping"),
                            ("discounts", "Discounts"),
                            ("unapplied", "Unapplied payments"),
                        ],
                        max_length=24,
                    ),
                ),
                (
                    "amount",
                    models.BigIntegerField(help_text="A debit is positive and a credit negative."),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lines",
                        to="billing.ledgerentry",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Restore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0, editable=False)),
                ("last_error", models.TextField(blank=True, editable=False)),
                ("set_aside_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("checkouts", "Expiring open checkouts"),
                            ("intents", "Cancelling unfinished payments"),
                            ("settling", "Settling what the backup had under way"),
                            ("adopting", "Adopting forgotten payments"),
                            ("done", "Done"),
                        ],
                        default="checkouts",
                        max_length=16,
                    ),
                ),
                ("after", models.CharField(blank=True, max_length=255)),
                (
                    "missing_from",
                    models.DateTimeField(help_text="What was done after this may be missing."),
                ),
                ("newest", models.BigIntegerField(default=0)),
                ("found_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("resumed_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.Value(1),
                        condition=models.Q(("stage", "done"), _negated=True),
                        name="one_restore_at_a_time",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ForgottenPayment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("adopted", "Adopted"),
                            ("unplaced", "Booked as unapplied"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("stripe_intent_id", models.CharField(max_length=255, unique=True)),
                ("stripe_charge_id", models.CharField(max_length=255)),
                ("amount", models.PositiveBigIntegerField()),
                (
                    "refunded",
                    models.PositiveBigIntegerField(help_text="By the time that it was found."),
                ),
                ("currency", models.CharField(max_length=3)),
                ("paid_at", models.DateTimeField()),
                ("card", models.JSONField(editable=False)),
                ("metadata", models.JSONField(editable=False)),
                ("problem", models.TextField(blank=True, help_text="Why it could not be adopted.")),
                (
                    "invoice",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.invoice",
                    ),
                ),
                (
                    "restore",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payments",
                        to="billing.restore",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="customer",
            constraint=models.CheckConstraint(
                condition=models.Q(("email", django.db.models.functions.text.Lower("email"))),
                name="customer_email_lower_case",
            ),
        ),
        migrations.AddIndex(
            model_name="checkout",
            index=models.Index(
                condition=models.Q(("state", "open")), fields=["read_after"], name="checkout_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="checkout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("scope",), name="one_open_checkout"
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("state", "open")), fields=["next_try_on"], name="invoice_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="invoice",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "total",
                        django.db.models.expressions.CombinedExpression(
                            django.db.models.expressions.CombinedExpression(
                                django.db.models.expressions.CombinedExpression(
                                    django.db.models.expressions.CombinedExpression(
                                        models.F("subtotal"), "+", models.F("shipping")
                                    ),
                                    "-",
                                    models.F("discount"),
                                ),
                                "+",
                                models.F("tax"),
                            ),
                            "-",
                            models.F("tax_included"),
                        ),
                    )
                ),
                name="invoice_adds_up",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."reference" IS DISTINCT FROM (NEW."reference") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."subtotal" IS DISTINCT FROM (NEW."subtotal") OR OLD."shipping" IS DISTINCT FROM (NEW."shipping") OR OLD."discount" IS DISTINCT FROM (NEW."discount") OR OLD."tax" IS DISTINCT FROM (NEW."tax") OR OLD."tax_included" IS DISTINCT FROM (NEW."tax_included") OR OLD."total" IS DISTINCT FROM (NEW."total"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="573e23cfc753a0cc1b3b78fc825607052b484881",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_fe46c",
                    table="billing_invoice",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="closes_once",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    declare="DECLARE _is_valid_transition BOOLEAN;",
                    func='SELECT CONCAT(OLD."state", \':\', NEW."state") = ANY(\'{open:paid,open:void}\'::text[]) INTO _is_valid_transition; IF (_is_valid_transition IS FALSE AND OLD."state" IS DISTINCT FROM NEW."state") THEN RAISE EXCEPTION \'pgtrigger: Invalid transition of field "state" from "%" to "%" on table %\', OLD."state", NEW."state", TG_TABLE_NAME; ELSE RETURN NEW; END IF;',
                    hash="e9fb45365052a1946176e814744a3987903ea800",
                    operation="UPDATE",
                    pgid="pgtrigger_closes_once_ffc1c",
                    table="billing_invoice",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoice",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="81cb301bc5fb2ab1c995d876fa04a6259e01bc1c",
                    operation="DELETE",
                    pgid="pgtrigger_kept_e3f48",
                    table="billing_invoice",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("surplus", True)), fields=["id"], name="attempt_surplus"
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["settled_at"], name="attempt_settled"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(fields=("invoice", "number"), name="attempt_number"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("resolved", False)),
                fields=("invoice",),
                name="one_unresolved_attempt",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "paid"), ("surplus", False)),
                fields=("invoice",),
                name="one_payment_an_invoice",
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stripe_intent_id__gt", "")),
                fields=("stripe_intent_id",),
                name="one_attempt_an_intent",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="attempt",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."invoice_id" IS DISTINCT FROM (NEW."invoice_id") OR OLD."number" IS DISTINCT FROM (NEW."number") OR OLD."key" IS DISTINCT FROM (NEW."key"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="399fb6cdee9f37f1ee30e995ff60d20f693f629a",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_d0a1e",
                    table="billing_attempt",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="attempt",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="647b15c8454b241d3c6523f35334f1f804148704",
                    operation="DELETE",
                    pgid="pgtrigger_kept_e43ed",
                    table="billing_attempt",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoiceline",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="5b3adac0257c1e4bf2968a839e3bd8d5845aae61",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_frozen_828a8",
                    table="billing_invoiceline",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="invoicetax",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="0df4306d8d72d74cef86539e42758cc4920097a9",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_frozen_79a6a",
                    table="billing_invoicetax",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="ledgerentry",
            constraint=models.UniqueConstraint(fields=("source", "kind"), name="booked_once"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="ledgerentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="dbddae176f78bbc40f015d00dacff82d5e360549",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_c9e1b",
                    table="billing_ledgerentry",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="ledgerline",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="bbc52ae51c2b812b6c75af9674b188f645460c8a",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_0a855",
                    table="billing_ledgerline",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="ledgerline",
            trigger=pgtrigger.compiler.Trigger(
                name="balanced",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    constraint="CONSTRAINT",
                    func="\nIF (SELECT sum(amount) FROM billing_ledgerline WHERE entry_id = NEW.entry_id) <> 0 THEN\n    RAISE EXCEPTION 'A ledger entry does not balance' USING ERRCODE = 'check_violation';\nEND IF;\nRETURN NULL;\n",
                    hash="29d6ca642d0298bc331dbde2139cb9946596279a",
                    operation="INSERT",
                    pgid="pgtrigger_balanced_d2e3d",
                    table="billing_ledgerline",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
