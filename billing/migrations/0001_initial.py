import datetime
import functools

import django.contrib.postgres.indexes
import django.core.validators
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import billing.ops.clock
import billing.ops.folding
import billing.ops.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AccountName",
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
                            ("stripe_balance", "Stripe balance"),
                            ("bank", "Bank"),
                            ("deferred_revenue", "Deferred revenue"),
                            ("tax_payable", "Tax payable"),
                            ("customer_credit", "Customer credit"),
                            ("unapplied", "Unapplied payments"),
                            ("sales", "Sales"),
                            ("shipping", "Shipping"),
                            ("discounts", "Discounts"),
                            ("refunds", "Refunds"),
                            ("other_income", "Other income"),
                            ("fees", "Stripe fees"),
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
                (
                    "quickbooks_name",
                    models.CharField(
                        help_text="Write a sub-account as Parent:Child.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\w", "Begin with a letter or a digit."
                            )
                        ],
                        verbose_name="QuickBooks name",
                    ),
                ),
                (
                    "xero_code",
                    models.CharField(
                        max_length=10,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\w", "Begin with a letter or a digit."
                            )
                        ],
                    ),
                ),
                (
                    "xero_tax_rate",
                    models.CharField(
                        default="Tax Exempt",
                        help_text="The full name of a rate of 0%: tax has an account of its own.",
                        max_length=50,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A\\w", "Begin with a letter or a digit."
                            )
                        ],
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="BalanceLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stripe_id", models.CharField(max_length=255, unique=True)),
                ("movement", models.CharField(max_length=270)),
                ("category", models.CharField(max_length=64)),
                ("source", models.CharField(blank=True, max_length=255)),
                ("amount", models.BigIntegerField()),
                ("fee", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("charged", models.BigIntegerField()),
                ("charged_currency", models.CharField(max_length=3)),
                (
                    "billed",
                    models.BigIntegerField(
                        default=0, help_text="The total of the invoice that it paid."
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("on", models.DateField(db_index=True, verbose_name="date")),
                (
                    "standing",
                    models.CharField(
                        choices=[
                            ("matched", "Matched"),
                            ("other", "Not made by Nextbag"),
                            ("opening", "From before Nextbag"),
                            ("differs", "Differs"),
                            ("resolved", "Its difference is resolved"),
                        ],
                        max_length=16,
                    ),
                ),
            ],
            options={
                "verbose_name": "Stripe transaction",
            },
        ),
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
                (
                    "last4",
                    models.CharField(
                        blank=True, db_index=True, max_length=4, verbose_name="last four"
                    ),
                ),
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
                ("foreign_until", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "detached",
                    models.BooleanField(default=False, help_text="Removed at the provider."),
                ),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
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
            ],
        ),
        migrations.CreateModel(
            name="ErasedOwner",
            fields=[
                ("name", models.CharField(max_length=255, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="MonthClose",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ends_on", models.DateField(unique=True)),
                ("closed_at", models.DateTimeField(default=billing.ops.clock.now)),
            ],
            options={
                "permissions": [
                    ("view_finance", "Can see the finance reports, and export journals"),
                    ("close_month", "Can close a month"),
                ],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Payout",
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
                        default=functools.partial(billing.ops.ids.new_id, *("payout",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("stripe_id", models.CharField(max_length=255, unique=True)),
                ("amount", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("in_transit", "In transit"),
                            ("paid", "Paid"),
                            ("failed", "Failed"),
                            ("canceled", "Canceled"),
                        ],
                        max_length=32,
                    ),
                ),
                ("failure", models.CharField(blank=True, max_length=300)),
                (
                    "automatic",
                    models.BooleanField(
                        help_text="Stripe says what is in an automatic payout only."
                    ),
                ),
                ("listable", models.BooleanField(help_text="Stripe can now say what is in it.")),
                (
                    "itemized",
                    models.BooleanField(
                        default=False, help_text="All that it holds has been read."
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("arrives_on", models.DateField(db_index=True, verbose_name="arrival date")),
                ("bank_reference", models.CharField(blank=True, max_length=255)),
                ("ticked_as", models.CharField(blank=True, max_length=32)),
                ("ticked_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="RateBucket",
            fields=[
                ("name", models.CharField(max_length=80, primary_key=True, serialize=False)),
                ("free_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Reconciliation",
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
                ("caught_up_at", models.DateTimeField(blank=True, null=True)),
                ("due_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("pass_began_at", models.DateTimeField(blank=True, null=True)),
                (
                    "stage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("payouts", "Reading payouts"),
                            ("transactions", "Reading Stripe's transactions"),
                            ("contents", "Reading what each payout holds"),
                            ("books", "Looking for what Stripe has not listed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("after", models.CharField(blank=True, max_length=520)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Refund",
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
                        default=functools.partial(billing.ops.ids.new_id, *("refund",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "surplus",
                    models.BooleanField(default=False, help_text="Of money that was not owed."),
                ),
                ("amount", models.PositiveBigIntegerField()),
                (
                    "tax",
                    models.PositiveBigIntegerField(help_text="The part of the amount that is tax."),
                ),
                ("currency", models.CharField(max_length=3)),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("requested", "The customer asked"),
                            ("quality", "A problem with the coffee"),
                            ("delivery", "Lost or damaged in delivery"),
                            ("duplicate", "Paid twice, or not owed"),
                            ("fraud", "Fraud"),
                            ("other", "Other"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("staff", "Nextbag"),
                            ("dashboard", "Stripe's dashboard"),
                            ("late", "Nextbag, and found after it was given up"),
                        ],
                        default="staff",
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unknown", "Being sent"),
                            ("pending", "Pending"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("abandoned", "Never made"),
                        ],
                        default="unknown",
                        max_length=16,
                    ),
                ),
                ("needs_ruling", models.BooleanField(default=False)),
                ("booked", models.BooleanField(default=False, editable=False)),
                ("failure", models.CharField(blank=True, max_length=300)),
                (
                    "key",
                    models.CharField(blank=True, max_length=200, verbose_name="idempotency key"),
                ),
                ("params", models.JSONField(default=dict)),
                ("stripe_id", models.CharField(blank=True, max_length=255)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("first_sent_at", models.DateTimeField(blank=True, null=True)),
                ("made_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "permissions": [
                    ("issue_refund", "Can refund a payment, and give store credit"),
                    ("exceed_refund_limit", "Can go over support's refund limit"),
                ],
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
                ("stripe_charge_id", models.CharField(blank=True, db_index=True, max_length=255)),
                ("stripe_created_at", models.DateTimeField(blank=True, null=True)),
                ("amount_received", models.PositiveBigIntegerField(default=0)),
                (
                    "surplus",
                    models.BooleanField(default=False, help_text="Money that was not owed."),
                ),
                ("refunded", models.PositiveBigIntegerField(default=0)),
                (
                    "charged_back",
                    models.PositiveBigIntegerField(
                        default=0, help_text="In disputes that were lost."
                    ),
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
            ],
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
                (
                    "credit",
                    models.PositiveBigIntegerField(
                        default=0, editable=False, verbose_name="store credit"
                    ),
                ),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("erased_at", models.DateTimeField(blank=True, editable=False, null=True)),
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
            options={
                "permissions": [
                    ("export_customer", "Can export a customer's data"),
                    ("erase_customer", "Can erase a customer"),
                ],
            },
        ),
        migrations.AddField(
            model_name="checkout",
            name="customer",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="checkouts",
                to="billing.customer",
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="customer",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cards",
                to="billing.customer",
            ),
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
                ("owner", models.CharField(blank=True, db_index=True, max_length=255)),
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
                ("credit", models.PositiveBigIntegerField(default=0, verbose_name="store credit")),
                ("total", models.PositiveBigIntegerField(help_text="What the card pays.")),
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
                (
                    "on_hold",
                    models.BooleanField(
                        default=False, help_text="Not tried, and its grace stands still."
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
            ],
        ),
        migrations.CreateModel(
            name="Dispute",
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
                        default=functools.partial(billing.ops.ids.new_id, *("dispute",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("stripe_id", models.CharField(max_length=255, unique=True)),
                ("amount", models.PositiveBigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("reason", models.CharField(max_length=64)),
                ("status", models.CharField(max_length=32)),
                ("opened_at", models.DateTimeField()),
                (
                    "evidence_due_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="deadline"),
                ),
                ("read_at", models.DateTimeField(editable=False)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
                (
                    "attempt",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="disputes",
                        to="billing.attempt",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="disputes",
                        to="billing.invoice",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Difference",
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
                        default=functools.partial(billing.ops.ids.new_id, *("difference",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("only_at_stripe", "Only at Stripe"),
                            ("only_here", "Only here"),
                            ("amount", "Amount"),
                            ("currency", "Currency"),
                            ("status", "Status"),
                            ("duplicate", "Duplicate"),
                        ],
                        max_length=16,
                    ),
                ),
                ("subject", models.CharField(max_length=270)),
                ("here", models.JSONField(default=dict)),
                ("at_stripe", models.JSONField(default=dict)),
                ("unbooked", models.JSONField(default=dict)),
                ("on", models.DateField(db_index=True, verbose_name="date")),
                ("found_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                (
                    "resolution",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("other_income", "Booked as other income"),
                            ("unapplied", "Booked as unapplied"),
                            ("written_off", "Written off"),
                            ("explained", "Explained"),
                            ("cleared", "No longer true"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "line",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="differences",
                        to="billing.balanceline",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="differences",
                        to="billing.invoice",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Credit",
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
                        default=functools.partial(billing.ops.ids.new_id, *("credit",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("given", "Given"),
                            ("refunded", "A refund, as credit"),
                            ("used", "Used"),
                            ("returned", "Returned from a void invoice"),
                            ("restored", "Put right after a restore"),
                        ],
                        max_length=16,
                    ),
                ),
                ("amount", models.BigIntegerField()),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="credits",
                        to="billing.customer",
                    ),
                ),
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
            ],
        ),
        migrations.AddField(
            model_name="balanceline",
            name="invoice",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="balance_lines",
                to="billing.invoice",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="invoice",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attempts",
                to="billing.invoice",
            ),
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
                            ("credit", "Store credit"),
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
                            ("canceled", "Canceled shipment"),
                            ("refund", "Refund"),
                            ("refund_failed", "Failed refund"),
                            ("credit", "Store credit given"),
                            ("dispute", "Dispute"),
                            ("fee", "Stripe fee"),
                            ("payout", "Payout"),
                            ("payout_failed", "Failed payout"),
                            ("other", "Not made by Nextbag"),
                            ("opening", "Opening balance"),
                            ("exchange", "Currency exchange"),
                            ("adjustment", "Difference resolved"),
                        ],
                        max_length=24,
                    ),
                ),
                ("source", models.CharField(max_length=255)),
                ("movement", models.CharField(blank=True, max_length=270)),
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
                            ("stripe_balance", "Stripe balance"),
                            ("bank", "Bank"),
                            ("deferred_revenue", "Deferred revenue"),
                            ("tax_payable", "Tax payable"),
                            ("customer_credit", "Customer credit"),
                            ("unapplied", "Unapplied payments"),
                            ("sales", "Sales"),
                            ("shipping", "Shipping"),
                            ("discounts", "Discounts"),
                            ("refunds", "Refunds"),
                            ("other_income", "Other income"),
                            ("fees", "Stripe fees"),
                            ("disputes", "Disputes"),
                            ("written_off", "Differences written off"),
                            ("exchange", "Currency exchange"),
                            ("opening", "Opening balance"),
                        ],
                        max_length=24,
                    ),
                ),
                (
                    "jurisdiction",
                    models.CharField(blank=True, help_text="Of tax payable.", max_length=120),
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
        pgtrigger.migrations.AddTrigger(
            model_name="monthclose",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="d42a1bb0238beb2183eef31fd5d9d3b3fe636dde",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_c7962",
                    table="billing_monthclose",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="balanceline",
            name="payout",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="lines",
                to="billing.payout",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="payout",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="244433a8ab8b0332703af028948028e7d019102e",
                    operation="DELETE",
                    pgid="pgtrigger_kept_f8f30",
                    table="billing_payout",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="attempt",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="refunds",
                to="billing.attempt",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="invoice",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="refunds",
                to="billing.invoice",
            ),
        ),
        migrations.AddConstraint(
            model_name="restore",
            constraint=models.UniqueConstraint(
                models.Value(1),
                condition=models.Q(("stage", "done"), _negated=True),
                name="one_restore_at_a_time",
            ),
        ),
        migrations.AddField(
            model_name="forgottenpayment",
            name="restore",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="payments",
                to="billing.restore",
            ),
        ),
        migrations.AddIndex(
            model_name="customer",
            index=django.contrib.postgres.indexes.GinIndex(
                billing.ops.folding.Words("name"), name="customer_name_words"
            ),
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
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(
                condition=models.Q(("state", "void")), fields=["id"], name="invoice_void"
            ),
        ),
        migrations.AddIndex(
            model_name="invoice",
            index=models.Index(fields=["issued_at"], name="invoice_issued"),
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
                            "-",
                            models.F("credit"),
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
                    condition='WHEN (OLD."customer_id" IS DISTINCT FROM (NEW."customer_id") OR OLD."reference" IS DISTINCT FROM (NEW."reference") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."subtotal" IS DISTINCT FROM (NEW."subtotal") OR OLD."shipping" IS DISTINCT FROM (NEW."shipping") OR OLD."discount" IS DISTINCT FROM (NEW."discount") OR OLD."tax" IS DISTINCT FROM (NEW."tax") OR OLD."tax_included" IS DISTINCT FROM (NEW."tax_included") OR OLD."credit" IS DISTINCT FROM (NEW."credit") OR OLD."total" IS DISTINCT FROM (NEW."total"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="8c8dd561c2b9f4dcf501be757911b7f610dd97ff",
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
            model_name="dispute",
            index=models.Index(
                condition=models.Q(("decided_at", None)), fields=["id"], name="dispute_open"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="dispute",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="d0870d65e4fd83ce45ab7ee5173fe35014c3c6c1",
                    operation="DELETE",
                    pgid="pgtrigger_kept_aecdf",
                    table="billing_dispute",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="difference",
            constraint=models.UniqueConstraint(fields=("subject", "kind"), name="raised_once"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="difference",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="eb1434266c6a9c6dc9d526c0616c3ba6036ab499",
                    operation="DELETE",
                    pgid="pgtrigger_kept_cb87d",
                    table="billing_difference",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="credit",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="65fda1dbc5cc7df030acbcc339f2846f3d9712e8",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_26f1f",
                    table="billing_credit",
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
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["created_at"], name="attempt_created"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("state", "paid"), _negated=True),
                fields=["state"],
                name="attempt_unpaid",
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("decline_code", ""), _negated=True),
                fields=["decline_code"],
                name="attempt_decline",
            ),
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
        migrations.AddIndex(
            model_name="ledgerentry",
            index=models.Index(fields=["movement"], name="entry_movement"),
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
            model_name="ledgerentry",
            trigger=pgtrigger.compiler.Trigger(
                name="in_an_open_month",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\nPERFORM pg_advisory_xact_lock_shared(7301);\nNEW.booked_on := greatest(NEW.booked_on, (SELECT max(ends_on) + 1 FROM billing_monthclose));\nRETURN NEW;\n",
                    hash="504ff8da98940870b7297e5162ac141c66a3c883",
                    operation="INSERT",
                    pgid="pgtrigger_in_an_open_month_806b7",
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
        migrations.AddIndex(
            model_name="balanceline",
            index=models.Index(fields=["movement"], name="line_movement"),
        ),
        migrations.AddIndex(
            model_name="balanceline",
            index=models.Index(fields=["source"], name="line_source"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="balanceline",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="3c38ff887fd0c7fa976490ba07e0c7f5dbb79c9f",
                    operation="DELETE",
                    pgid="pgtrigger_kept_40b7c",
                    table="billing_balanceline",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("state", "unknown")), fields=["id"], name="refund_unknown"
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("needs_ruling", True)), fields=["id"], name="refund_to_rule"
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stripe_id__gt", "")),
                fields=("stripe_id",),
                name="one_row_a_refund",
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount__gt", 0)), name="refund_is_something"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="within_what_was_paid",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\nIF NEW.origin = 'staff' AND (\n    (SELECT sum(amount) FROM billing_refund\n     WHERE attempt_id = NEW.attempt_id AND state NOT IN ('failed', 'abandoned'))\n    > (SELECT amount_received FROM billing_attempt WHERE id = NEW.attempt_id)\n    OR (SELECT sum(amount) FROM billing_refund\n        WHERE invoice_id = NEW.invoice_id AND NOT surplus AND state NOT IN ('failed', 'abandoned'))\n    > (SELECT total + credit FROM billing_invoice WHERE id = NEW.invoice_id)\n) THEN\n    RAISE EXCEPTION 'Refunds exceed what was paid' USING ERRCODE = 'check_violation';\nEND IF;\nRETURN NULL;\n",
                    hash="ded8dbe02295937f22b14d21a3f6f02042fb7619",
                    operation="INSERT",
                    pgid="pgtrigger_within_what_was_paid_8a256",
                    table="billing_refund",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="frozen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."invoice_id" IS DISTINCT FROM (NEW."invoice_id") OR OLD."amount" IS DISTINCT FROM (NEW."amount") OR OLD."tax" IS DISTINCT FROM (NEW."tax") OR OLD."key" IS DISTINCT FROM (NEW."key"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="234c92714b1b82ae88d65735dc32618565fed9f2",
                    operation="UPDATE",
                    pgid="pgtrigger_frozen_ab256",
                    table="billing_refund",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="fe45bcfecc6fc94b87e60773b892f710a37e7301",
                    operation="DELETE",
                    pgid="pgtrigger_kept_1347b",
                    table="billing_refund",
                    when="BEFORE",
                ),
            ),
        ),
    ]
