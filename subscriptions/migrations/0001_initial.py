import functools
from decimal import Decimal

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import django_fsm
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import billing.ops.clock
import billing.ops.folding
import billing.ops.ids
import subscriptions.incident_wording
import subscriptions.models.incident


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("billing", "0001_initial"),
        ("fulfillment", "0001_initial"),
        ("ops", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="CardCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ids", models.CharField(max_length=511, unique=True)),
                ("card", models.JSONField(null=True)),
                ("at", models.DateTimeField(db_index=True, default=billing.ops.clock.now)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Import",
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
                        default=functools.partial(billing.ops.ids.new_id, *("import",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("name", models.CharField(max_length=255, verbose_name="file")),
                ("by", models.CharField(max_length=254)),
                ("file", models.BinaryField()),
                ("card_map", models.BinaryField()),
                ("options", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("checking", "Being checked"),
                            ("checked", "Dry run: nothing is imported yet"),
                            ("importing", "Being imported"),
                            ("done", "Imported"),
                        ],
                        default="checking",
                        max_length=16,
                    ),
                ),
                ("report", models.JSONField(default=dict)),
                ("preview", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Move",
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
                        default=functools.partial(billing.ops.ids.new_id, *("move",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("begun_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("by", models.CharField(blank=True, max_length=254)),
                ("tells", models.BooleanField(default=False, verbose_name="sends the email")),
                (
                    "charges_passed",
                    models.BooleanField(
                        default=False, verbose_name="charges renewals that had passed"
                    ),
                ),
            ],
            options={
                "verbose_name": "group",
                "verbose_name_plural": "groups going live",
            },
        ),
        migrations.CreateModel(
            name="Opening",
            fields=[
                (
                    "public_id",
                    models.CharField(
                        max_length=40, primary_key=True, serialize=False, verbose_name="id"
                    ),
                ),
                ("text", models.TextField()),
            ],
            options={
                "verbose_name": "email",
            },
        ),
        migrations.CreateModel(
            name="ReminderRound",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                ("finished_on", models.DateField()),
                ("started_on", models.DateField(null=True)),
                ("after_id", models.BigIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ShippingZone",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80)),
                (
                    "countries",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=2),
                        help_text="Two-letter codes, such as US, CA.",
                        size=None,
                    ),
                ),
                (
                    "regions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=80),
                        blank=True,
                        default=list,
                        help_text="Only these states or provinces of one country, such as AK, HI. A zone with regions takes the place of one without.",
                        size=None,
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "boxes",
                    models.PositiveSmallIntegerField(
                        choices=[(3, "3"), (6, "6"), (12, "12")], unique=True
                    ),
                ),
                (
                    "percent",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Off the items.",
                        validators=[django.core.validators.MaxValueValidator(90)],
                        verbose_name="percent off",
                    ),
                ),
            ],
            options={
                "verbose_name": "prepaid term",
                "ordering": ["boxes"],
            },
        ),
        migrations.CreateModel(
            name="Cadence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "interval_count",
                    models.PositiveSmallIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="every",
                    ),
                ),
                (
                    "interval_unit",
                    models.CharField(
                        choices=[("week", "weeks"), ("month", "months")],
                        max_length=8,
                        verbose_name="unit",
                    ),
                ),
            ],
            options={
                "ordering": ["-interval_unit", "interval_count"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("interval_count", "interval_unit"), name="one_cadence"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Discount",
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
                        default=functools.partial(billing.ops.ids.new_id, *("discount",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "code",
                    models.CharField(
                        help_text="Buyers can type it in any case.",
                        max_length=40,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9_-]+\\Z", "Use letters, digits, - and _ only."
                            )
                        ],
                    ),
                ),
                (
                    "percent",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Off the items.",
                        validators=[django.core.validators.MaxValueValidator(100)],
                        verbose_name="percent off",
                    ),
                ),
                (
                    "amount",
                    models.PositiveBigIntegerField(
                        default=0, help_text="Off the items of each box.", verbose_name="amount off"
                    ),
                ),
                ("free_shipping", models.BooleanField(default=False)),
                (
                    "boxes",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        default=1,
                        help_text="Leave it empty for every box, for ever.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="for the first … paid boxes",
                    ),
                ),
                (
                    "last_day",
                    models.DateField(blank=True, help_text="On which it can be used.", null=True),
                ),
                (
                    "most_uses",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Leave it empty for none.",
                        null=True,
                        verbose_name="redemption limit",
                    ),
                ),
            ],
            options={
                "verbose_name": "discount code",
                "ordering": ["-id"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Upper("code"),
                        name="code_any_case",
                        violation_error_message="This code is taken.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Grind",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                (
                    "position",
                    models.PositiveSmallIntegerField(default=0, help_text="Lowest is shown first."),
                ),
                (
                    "offered",
                    models.BooleanField(default=True, help_text="Subscribers who have it keep it."),
                ),
            ],
            options={
                "ordering": ["position", "id"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="grind_name_any_case",
                        violation_error_message="This name is taken.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("author", models.CharField(max_length=254)),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.customer",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Roast",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                (
                    "position",
                    models.PositiveSmallIntegerField(default=0, help_text="Lowest is shown first."),
                ),
            ],
            options={
                "ordering": ["position", "id"],
                "abstract": False,
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="roast_name_any_case",
                        violation_error_message="This name is taken.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Product",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=120)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("coffee", "Coffee"),
                            ("plan", "Roaster's choice"),
                            ("other", "Not coffee"),
                        ],
                        default="coffee",
                        max_length=8,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("available", "Available"),
                            ("closed", "Closed to new signups"),
                            ("sold_out", "Sold out"),
                            ("retired", "Retired"),
                        ],
                        default="available",
                        max_length=16,
                    ),
                ),
                ("origin", models.CharField(blank=True, max_length=120)),
                ("tasting_notes", models.CharField(blank=True, max_length=120)),
                ("description", models.TextField(blank=True)),
                (
                    "roast_loss",
                    models.DecimalField(
                        decimal_places=1,
                        default=Decimal("16"),
                        help_text="The weight that roasting takes. A blend's parts each have their own.",
                        max_digits=4,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("50")),
                        ],
                        verbose_name="roast loss, %",
                    ),
                ),
                (
                    "tax_class",
                    models.CharField(
                        choices=[
                            ("coffee", "Coffee and food"),
                            ("standard", "Standard"),
                            ("reduced", "Reduced"),
                        ],
                        default="coffee",
                        max_length=16,
                    ),
                ),
                ("substitute_prices", models.JSONField(default=dict, editable=False)),
                (
                    "position",
                    models.PositiveSmallIntegerField(default=0, help_text="Lowest is shown first."),
                ),
                (
                    "substitute",
                    models.ForeignKey(
                        blank=True,
                        help_text="Sent in the same size, at no higher price, while this is sold out or retired. With none, the item is left out and not charged.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="subscriptions.product",
                    ),
                ),
                (
                    "roasts",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The roasts that a buyer can choose.",
                        related_name="products",
                        to="subscriptions.roast",
                    ),
                ),
            ],
            options={
                "ordering": ["position", "id"],
            },
        ),
        migrations.CreateModel(
            name="ExtraRoast",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("grams", models.PositiveIntegerField(help_text="Roasted weight.")),
                ("note", models.CharField(blank=True, max_length=80)),
                (
                    "roast_day",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="fulfillment.roastday",
                    ),
                ),
                (
                    "coffee",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.product",
                    ),
                ),
                (
                    "roast",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.roast",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ShippingMethod",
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
                        default=functools.partial(billing.ops.ids.new_id, *("method",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("name", models.CharField(max_length=80)),
                ("price", models.PositiveBigIntegerField(default=0)),
                (
                    "free_from",
                    models.PositiveBigIntegerField(
                        blank=True, help_text="Free when the items come to this much.", null=True
                    ),
                ),
                (
                    "pickup",
                    models.BooleanField(default=False, help_text="Collected from the roastery."),
                ),
                ("offered", models.BooleanField(default=True)),
                (
                    "zone",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="methods",
                        to="subscriptions.shippingzone",
                    ),
                ),
            ],
            options={
                "ordering": ["pickup", "price", "id"],
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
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
                    "interval_count",
                    models.PositiveSmallIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="every",
                    ),
                ),
                (
                    "interval_unit",
                    models.CharField(
                        choices=[("week", "weeks"), ("month", "months")],
                        max_length=8,
                        verbose_name="unit",
                    ),
                ),
                ("terms", models.TextField()),
                ("terms_accepted_at", models.DateTimeField()),
                (
                    "terms_total",
                    models.PositiveBigIntegerField(help_text="The price shown with the terms."),
                ),
                (
                    "term_boxes",
                    models.PositiveSmallIntegerField(default=1, verbose_name="boxes a payment"),
                ),
                ("term_percent", models.PositiveSmallIntegerField(default=0)),
                ("discount_code", models.CharField(blank=True, max_length=40)),
                ("discount_percent", models.PositiveSmallIntegerField(default=0)),
                ("discount_amount", models.PositiveBigIntegerField(default=0)),
                ("discount_shipping", models.BooleanField(default=False)),
                ("discount_boxes", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("shipping_price", models.PositiveBigIntegerField(blank=True, null=True)),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("subscription",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "state",
                    django_fsm.FSMField(
                        choices=[
                            ("active", "Active"),
                            ("past_due", "Past due"),
                            ("canceled_pending", "Canceled, not yet ended"),
                            ("expired", "Expired"),
                        ],
                        default="active",
                        max_length=20,
                        protected=True,
                    ),
                ),
                ("anchor_on", models.DateField()),
                (
                    "renews_on",
                    models.DateField(
                        blank=True, help_text="None during an open-ended pause.", null=True
                    ),
                ),
                (
                    "skipped_on",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateField(), blank=True, default=list, size=None
                    ),
                ),
                ("paused_from", models.DateField(blank=True, null=True)),
                ("paused_until", models.DateField(blank=True, null=True)),
                (
                    "paid_until",
                    models.DateField(help_text="The day on which the last paid period ends."),
                ),
                (
                    "ends_on",
                    models.DateField(
                        blank=True,
                        help_text="An agreed end. Nothing is charged from this day on.",
                        null=True,
                    ),
                ),
                (
                    "is_gift",
                    models.BooleanField(
                        default=False, help_text="Someone else paid for its boxes."
                    ),
                ),
                ("period", models.PositiveIntegerField(default=0)),
                ("takes_credit", models.BooleanField(default=True, editable=False)),
                (
                    "hold",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("error", "Set aside after an error"),
                            ("dispute", "A payment is disputed"),
                            ("returned", "A parcel came back"),
                            ("import", "Imported, and not yet live"),
                        ],
                        help_text="Stops renewals.",
                        max_length=16,
                    ),
                ),
                ("address_in_doubt", models.BooleanField(default=False, editable=False)),
                ("hold_note", models.TextField(blank=True)),
                (
                    "ending",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("canceled", "Canceled by the customer"),
                            ("staff", "Ended by staff"),
                            ("unpaid", "Not paid within grace"),
                            ("term", "Its fixed term is over"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "cancel_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("too_much", "I have too much coffee"),
                            ("price", "It costs too much"),
                            ("taste", "I didn't like the coffee"),
                            ("delivery", "There was a problem with delivery"),
                            ("moving", "I am moving"),
                            ("other", "Something else"),
                        ],
                        max_length=16,
                    ),
                ),
                ("ending_note", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "card",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="subscriptions",
                        to="billing.card",
                    ),
                ),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="subscriptions",
                        to="billing.customer",
                    ),
                ),
                (
                    "open_invoice",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.invoice",
                    ),
                ),
                (
                    "shipping_method",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.shippingmethod",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Signup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                    "interval_count",
                    models.PositiveSmallIntegerField(
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="every",
                    ),
                ),
                (
                    "interval_unit",
                    models.CharField(
                        choices=[("week", "weeks"), ("month", "months")],
                        max_length=8,
                        verbose_name="unit",
                    ),
                ),
                ("terms", models.TextField()),
                ("terms_accepted_at", models.DateTimeField()),
                (
                    "terms_total",
                    models.PositiveBigIntegerField(help_text="The price shown with the terms."),
                ),
                (
                    "term_boxes",
                    models.PositiveSmallIntegerField(default=1, verbose_name="boxes a payment"),
                ),
                ("term_percent", models.PositiveSmallIntegerField(default=0)),
                ("discount_code", models.CharField(blank=True, max_length=40)),
                ("discount_percent", models.PositiveSmallIntegerField(default=0)),
                ("discount_amount", models.PositiveBigIntegerField(default=0)),
                ("discount_shipping", models.BooleanField(default=False)),
                ("discount_boxes", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("shipping_price", models.PositiveBigIntegerField(blank=True, null=True)),
                (
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("signup",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("scope", models.CharField(max_length=120)),
                ("key", models.CharField(max_length=255, verbose_name="idempotency key")),
                ("fingerprint", models.CharField(max_length=64)),
                ("email", models.EmailField(db_index=True, max_length=254)),
                ("bill", models.JSONField()),
                ("boxes", models.JSONField()),
                (
                    "reserved_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("subscription",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                    ),
                ),
                ("paid_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "customer",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.customer",
                    ),
                ),
                (
                    "discount",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="signups",
                        to="subscriptions.discount",
                    ),
                ),
                (
                    "shipping_method",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.shippingmethod",
                    ),
                ),
                (
                    "subscription",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="signup",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RevenueChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("on", models.DateField(db_index=True, verbose_name="date")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("new", "New"),
                            ("expansion", "Expansion"),
                            ("resumed", "Resumed"),
                            ("contraction", "Contraction"),
                            ("paused", "Paused"),
                            ("chosen", "Chose to leave"),
                            ("unpaid", "Payment failed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("amount", models.BigIntegerField()),
                (
                    "subscription",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Gift",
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
                        default=functools.partial(billing.ops.ids.new_id, *("gift",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("sender", models.CharField(max_length=120, verbose_name="from")),
                ("email", models.EmailField(db_index=True, max_length=254, verbose_name="for")),
                ("message", models.TextField(blank=True)),
                ("send_on", models.DateField(verbose_name="date of the email")),
                (
                    "asks_address",
                    models.BooleanField(
                        help_text="If so, the signup's address is the buyer's own."
                    ),
                ),
                ("write_on", models.DateField(blank=True, null=True)),
                ("letters", models.PositiveSmallIntegerField(default=0)),
                (
                    "invoice",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="gift",
                        to="billing.invoice",
                    ),
                ),
                (
                    "signup",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="gift",
                        to="subscriptions.signup",
                    ),
                ),
                (
                    "subscription",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="gift",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Cycle",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("period", models.PositiveIntegerField()),
                ("starts_on", models.DateField(verbose_name="renewal date")),
                (
                    "ends_on",
                    models.DateField(
                        help_text="The next scheduled date, even if that one is skipped."
                    ),
                ),
                ("boxes", models.JSONField()),
                (
                    "invoice",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cycle",
                        to="billing.invoice",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cycles",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
            options={
                "ordering": ["period"],
            },
        ),
        migrations.CreateModel(
            name="Arrival",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("old_id", models.CharField(blank=True, db_index=True, max_length=120)),
                ("skus", models.TextField()),
                ("mailbox", models.CharField(max_length=4)),
                ("digest", models.CharField(max_length=32)),
                ("boxes_owed", models.PositiveSmallIntegerField(default=0)),
                ("owed_contents", models.JSONField(default=list)),
                ("credit", models.PositiveBigIntegerField(default=0)),
                ("gift", models.JSONField(default=dict)),
                ("passed", models.BooleanField(default=False)),
                ("live_at", models.DateTimeField(blank=True, null=True)),
                (
                    "move",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="arrivals",
                        to="subscriptions.move",
                    ),
                ),
                (
                    "subscription",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="arrival",
                        to="subscriptions.subscription",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="TaxRate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        default="Sales tax", help_text="Shown on invoices.", max_length=80
                    ),
                ),
                ("country", models.CharField(max_length=2)),
                (
                    "region",
                    models.CharField(
                        blank=True, help_text="Empty for the whole country.", max_length=80
                    ),
                ),
                (
                    "postcode",
                    models.CharField(
                        blank=True, help_text="A postcode or its start.", max_length=20
                    ),
                ),
                (
                    "tax_class",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("coffee", "Coffee and food"),
                            ("standard", "Standard"),
                            ("reduced", "Reduced"),
                        ],
                        help_text="Empty for any class.",
                        max_length=16,
                    ),
                ),
                (
                    "percent",
                    models.DecimalField(
                        decimal_places=4,
                        help_text="The whole rate for this place. Rows are not added together.",
                        max_digits=7,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                    ),
                ),
                ("included", models.BooleanField(default=False, verbose_name="included in prices")),
                (
                    "on_shipping",
                    models.BooleanField(default=False, verbose_name="applies to shipping"),
                ),
            ],
            options={
                "ordering": ["country", "region", "postcode", "tax_class"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("country", "region", "postcode", "tax_class"),
                        name="one_rate_a_place",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Token",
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
                        default=functools.partial(billing.ops.ids.new_id, *("token",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="What will use it, such as the warehouse.", max_length=80
                    ),
                ),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("customers:read", "Find customers by email, and list their cards"),
                                ("subscriptions:read", "Read any subscription"),
                                (
                                    "subscriptions:write",
                                    "Change any subscription, and open its card page",
                                ),
                                ("signups:write", "Sign up many buyers from one server"),
                                ("invoices:read", "Read invoices"),
                                ("parcels:read", "List parcels, with their addresses and tracking"),
                                (
                                    "parcels:ship",
                                    "Mark parcels packed, shipped, delivered or returned",
                                ),
                            ],
                            max_length=32,
                        ),
                        size=None,
                    ),
                ),
                (
                    "storefront",
                    models.URLField(
                        blank=True,
                        help_text="A site to which its card pages may send customers back.",
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("used_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "maker",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
                "permissions": [("make_token", "Can make one that does what they can do")],
            },
        ),
        migrations.CreateModel(
            name="Variant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "sku",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[A-Za-z0-9][A-Za-z0-9._-]*\\Z",
                                "Use letters, digits and . _ - only.",
                            )
                        ],
                        verbose_name="SKU",
                    ),
                ),
                (
                    "size",
                    models.CharField(help_text="As buyers see it, such as 12 oz.", max_length=40),
                ),
                ("grams", models.PositiveIntegerField(help_text="Net weight.")),
                ("shipping_grams", models.PositiveIntegerField(help_text="With its packaging.")),
                (
                    "price",
                    models.PositiveBigIntegerField(
                        help_text="For new items. Subscribers keep theirs."
                    ),
                ),
                ("offered", models.BooleanField(default=True)),
                (
                    "product",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="variants",
                        to="subscriptions.product",
                    ),
                ),
            ],
            options={
                "verbose_name": "size",
                "ordering": ["grams", "id"],
            },
        ),
        migrations.CreateModel(
            name="SignupItem",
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
                        default=functools.partial(billing.ops.ids.new_id, *("item",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("quantity", models.PositiveSmallIntegerField()),
                ("unit_price", models.PositiveBigIntegerField(help_text="The agreed price.")),
                (
                    "grind",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.grind",
                    ),
                ),
                (
                    "roast",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.roast",
                    ),
                ),
                (
                    "signup",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="subscriptions.signup",
                    ),
                ),
                (
                    "variant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.variant",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Item",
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
                        default=functools.partial(billing.ops.ids.new_id, *("item",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("quantity", models.PositiveSmallIntegerField()),
                ("unit_price", models.PositiveBigIntegerField(help_text="The agreed price.")),
                (
                    "once",
                    models.BooleanField(
                        default=False, help_text="Only in the next box.", verbose_name="one-off"
                    ),
                ),
                ("next_price", models.PositiveBigIntegerField(blank=True, null=True)),
                ("next_price_on", models.DateField(blank=True, null=True)),
                (
                    "grind",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.grind",
                    ),
                ),
                (
                    "roast",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.roast",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="subscriptions.subscription",
                    ),
                ),
                (
                    "variant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.variant",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Incident",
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
                        default=functools.partial(billing.ops.ids.new_id, *("incident",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                ("began_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                ("opened_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "wording",
                    models.JSONField(default=subscriptions.incident_wording.standard_wording),
                ),
                ("approved_wording", models.JSONField(default=dict)),
                ("approved_by", models.CharField(blank=True, max_length=254)),
                ("approved_at", models.DateTimeField(blank=True, null=True)),
                (
                    "write_always",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("not_owed", "Charged twice or not owed"),
                                ("unknown", "Outcome unknown"),
                                ("declined", "Declined in the wave"),
                                ("checkout_failed", "Checkout failed"),
                                ("renewal_late", "Renewal late"),
                                ("parcel_held", "Parcel held"),
                                ("email_late", "Email late"),
                            ],
                            max_length=16,
                        ),
                        default=subscriptions.models.incident.harms_always_written_to,
                        size=None,
                    ),
                ),
                (
                    "write_if_long",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("not_owed", "Charged twice or not owed"),
                                ("unknown", "Outcome unknown"),
                                ("declined", "Declined in the wave"),
                                ("checkout_failed", "Checkout failed"),
                                ("renewal_late", "Renewal late"),
                                ("parcel_held", "Parcel held"),
                                ("email_late", "Email late"),
                            ],
                            max_length=16,
                        ),
                        default=subscriptions.models.incident.harms_written_to_if_long,
                        size=None,
                    ),
                ),
                ("long_hours", models.PositiveSmallIntegerField(default=2)),
                ("alerts", models.ManyToManyField(related_name="+", to="ops.alert")),
            ],
            options={
                "permissions": [
                    ("approve_wording", "Can approve wording"),
                    ("tell_customers", "Can write to customers and set the banner"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.Value(1),
                        condition=models.Q(("closed_at", None)),
                        name="one_open_incident",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="BlendPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "percent",
                    models.DecimalField(
                        decimal_places=2,
                        help_text="Of the roasted weight.",
                        max_digits=5,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0.01")),
                            django.core.validators.MaxValueValidator(Decimal("100")),
                        ],
                    ),
                ),
                (
                    "blend",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="subscriptions.product",
                    ),
                ),
                (
                    "coffee",
                    models.ForeignKey(
                        limit_choices_to={"kind": "coffee"},
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="subscriptions.product",
                    ),
                ),
            ],
            options={
                "verbose_name": "part of the blend",
                "verbose_name_plural": "parts, if it is a blend",
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(fields=("blend", "coffee"), name="one_part_a_coffee")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("hold", ""), ("open_invoice", None), ("state", "active")),
                fields=["renews_on"],
                name="subscription_renewing",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("state", "canceled_pending")),
                fields=["paid_until"],
                name="subscription_ending",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(fields=["state"], name="subscription_state"),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("hold", "error")), fields=["id"], name="subscription_set_aside"
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("hold", "returned")),
                fields=["id"],
                name="subscription_returned",
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=django.contrib.postgres.indexes.GinIndex(
                billing.ops.folding.Words("name"), name="subscription_name_words"
            ),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(billing.ops.folding.PhoneEnding("phone"), name="subscription_phone"),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                django.contrib.postgres.indexes.OpClass(
                    billing.ops.folding.Squeezed("postcode"), "text_pattern_ops"
                ),
                name="subscription_postcode",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="subscription",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="fff384441c5d98a10edede294819770f61d7eb4f",
                    operation="DELETE",
                    pgid="pgtrigger_kept_a8117",
                    table="subscriptions_subscription",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="subscription",
            trigger=pgtrigger.compiler.Trigger(
                name="expired_is_final",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.\"state\" = 'expired' AND NOT (NEW.\"state\" = 'expired') AND NOT (OLD.\"hold\" = 'import'))",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="b7e366710752962b98a7b42ac020b8503e80f819",
                    operation="UPDATE",
                    pgid="pgtrigger_expired_is_final_0c838",
                    table="subscriptions_subscription",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="signup",
            constraint=models.UniqueConstraint(fields=("scope", "key"), name="one_signup_a_key"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="revenuechange",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="d940598801750d5873af8fa0582eaa930bea4eb3",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_57e3b",
                    table="subscriptions_revenuechange",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="gift",
            index=models.Index(
                condition=models.Q(("write_on__isnull", False)),
                fields=["write_on"],
                name="gift_to_write",
            ),
        ),
        migrations.AddConstraint(
            model_name="cycle",
            constraint=models.UniqueConstraint(
                fields=("subscription", "period"), name="one_cycle_a_period"
            ),
        ),
        migrations.AddConstraint(
            model_name="arrival",
            constraint=models.UniqueConstraint(
                condition=models.Q(("old_id", ""), _negated=True),
                fields=("old_id",),
                name="one_arrival",
            ),
        ),
        migrations.AddConstraint(
            model_name="variant",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("sku"),
                name="sku_any_case",
                violation_error_message="This SKU is taken.",
            ),
        ),
    ]
