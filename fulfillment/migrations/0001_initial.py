import datetime
import functools

import django.core.validators
import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import billing.ops.clock
import billing.ops.folding
import billing.ops.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("billing", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Holiday",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("on", models.DateField(unique=True, verbose_name="date")),
                ("name", models.CharField(blank=True, max_length=80)),
            ],
            options={
                "ordering": ["on"],
            },
        ),
        migrations.CreateModel(
            name="RoastDay",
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
                ("on", models.DateField(unique=True, verbose_name="date")),
                ("cutoff_at", models.DateTimeField(verbose_name="cut-off")),
            ],
            options={
                "ordering": ["-on"],
                "permissions": [
                    ("plan_roasts", "Can assign coffees, add wholesale, substitute and postpone")
                ],
            },
        ),
        migrations.CreateModel(
            name="RoastWeekday",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "weekday",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (0, "Monday"),
                            (1, "Tuesday"),
                            (2, "Wednesday"),
                            (3, "Thursday"),
                            (4, "Friday"),
                            (5, "Saturday"),
                            (6, "Sunday"),
                        ],
                        unique=True,
                    ),
                ),
                (
                    "cutoff_days_before",
                    models.PositiveSmallIntegerField(
                        default=1,
                        validators=[django.core.validators.MaxValueValidator(13)],
                        verbose_name="cut-off, days before",
                    ),
                ),
                (
                    "cutoff_time",
                    models.TimeField(default=datetime.time(17, 0), verbose_name="cut-off time"),
                ),
            ],
            options={
                "verbose_name": "weekly roast day",
                "ordering": ["weekday"],
            },
        ),
        migrations.CreateModel(
            name="Shipment",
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
                    "public_id",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.new_id, *("shipment",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("position", models.PositiveSmallIntegerField(default=1)),
                ("reference", models.CharField(db_index=True, max_length=80)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("owed", "Prepaid, with no date yet"),
                            ("held", "Held"),
                            ("released", "Released"),
                            ("packed", "Packed"),
                            ("shipped", "Shipped"),
                            ("delivered", "Delivered"),
                            ("returned", "Returned"),
                            ("canceled", "Canceled"),
                        ],
                        default="held",
                        max_length=16,
                    ),
                ),
                (
                    "problem",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("not_paid", "The provider shows no such payment"),
                            ("mismatch", "The provider shows another amount or currency"),
                            ("refunded", "The payment has a refund"),
                            ("disputed", "The payment is disputed"),
                            ("may_have_shipped", "It may have shipped after the backup was made"),
                            ("contents_unknown", "Its contents changed after the backup was made"),
                        ],
                        help_text="Why it was not released.",
                        max_length=16,
                    ),
                ),
                ("method", models.CharField(max_length=80, verbose_name="shipping method")),
                ("pickup", models.BooleanField(default=False)),
                ("sales", models.PositiveBigIntegerField()),
                ("shipping", models.PositiveBigIntegerField()),
                ("discount", models.PositiveBigIntegerField()),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("payment_read_at", models.DateTimeField(blank=True, null=True)),
                ("released_at", models.DateTimeField(blank=True, null=True)),
                ("exported_at", models.DateTimeField(blank=True, null=True)),
                ("packed_at", models.DateTimeField(blank=True, null=True)),
                ("shipped_at", models.DateTimeField(blank=True, null=True)),
                ("delivered_at", models.DateTimeField(blank=True, null=True)),
                ("to_pull", models.BooleanField(default=False)),
                ("carrier", models.CharField(blank=True, max_length=40)),
                ("tracking_number", models.CharField(blank=True, max_length=64)),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="shipments",
                        to="billing.customer",
                    ),
                ),
                (
                    "invoice",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="shipments",
                        to="billing.invoice",
                    ),
                ),
                (
                    "refund",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="canceled_shipments",
                        to="billing.refund",
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replacements",
                        to="fulfillment.shipment",
                    ),
                ),
                (
                    "roast_day",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="shipments",
                        to="fulfillment.roastday",
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("override_release", "Can release a shipment without a payment check"),
                    ("correct_address", "Can correct a parcel's address"),
                    ("reship", "Can send a parcel again, free"),
                ],
            },
        ),
        migrations.CreateModel(
            name="ShipmentLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("item", models.CharField(blank=True, max_length=40)),
                ("unit_price", models.PositiveBigIntegerField()),
                ("sku", models.CharField(max_length=64, verbose_name="SKU")),
                ("name", models.CharField(max_length=120)),
                ("size", models.CharField(max_length=40)),
                ("roast", models.CharField(blank=True, max_length=40)),
                ("grind", models.CharField(blank=True, max_length=40)),
                ("quantity", models.PositiveSmallIntegerField()),
                ("grams", models.PositiveIntegerField()),
                ("shipping_grams", models.PositiveIntegerField()),
                (
                    "roasters_choice",
                    models.BooleanField(default=False, verbose_name="roaster's choice"),
                ),
                ("packed_sku", models.CharField(blank=True, max_length=64)),
                ("packed_name", models.CharField(blank=True, max_length=120)),
                ("substituted", models.BooleanField(default=False)),
                (
                    "shipment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lines",
                        to="fulfillment.shipment",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Task",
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
                        default=functools.partial(billing.ops.ids.new_id, *("task",)),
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
                            ("export", "Export of orders"),
                            ("tracking", "Import of tracking"),
                            ("pack", "Packing"),
                            ("substitute", "Substitution"),
                            ("postpone", "Postponement"),
                        ],
                        max_length=16,
                    ),
                ),
                ("by", models.CharField(max_length=254)),
                ("terms", models.JSONField(default=dict)),
                ("items", models.JSONField(default=list)),
                ("total", models.PositiveIntegerField()),
                ("done", models.PositiveIntegerField(default=0)),
                ("counts", models.JSONField(default=dict)),
                ("errors", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "roast_day",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="fulfillment.roastday",
                    ),
                ),
            ],
            options={
                "verbose_name": "bulk task",
            },
        ),
        migrations.CreateModel(
            name="OrderRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                (
                    "shipment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="fulfillment.shipment",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rows",
                        to="fulfillment.task",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sku", models.CharField(max_length=64)),
                ("roast", models.CharField(blank=True, max_length=40)),
                ("packed_sku", models.CharField(max_length=64)),
                ("packed_name", models.CharField(max_length=120)),
                (
                    "roast_day",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="assignments",
                        to="fulfillment.roastday",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("roast_day", "sku", "roast"), name="one_assignment"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                condition=models.Q(("state", "held")),
                fields=["roast_day", "id"],
                name="shipment_held",
            ),
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                condition=models.Q(("state__in", ["released", "packed"])),
                fields=["roast_day", "id"],
                name="shipment_ready",
            ),
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                condition=models.Q(("state", "owed")), fields=["reference"], name="shipment_owed"
            ),
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                condition=models.Q(("to_pull", True)), fields=["id"], name="shipment_to_pull"
            ),
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                condition=models.Q(("pickup", True), ("state", "shipped")),
                fields=["id"],
                name="shipment_to_collect",
            ),
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                billing.ops.folding.Squeezed("tracking_number"), name="shipment_tracking"
            ),
        ),
        migrations.AddConstraint(
            model_name="shipment",
            constraint=models.UniqueConstraint(fields=("invoice", "position"), name="one_box"),
        ),
        migrations.AddConstraint(
            model_name="shipment",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("roast_day__isnull", False),
                    ("state__in", ["owed", "canceled"]),
                    _connector="OR",
                ),
                name="under_way_on_a_day",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="shipment",
            trigger=pgtrigger.compiler.Trigger(
                name="in_order",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    declare="DECLARE _is_valid_transition BOOLEAN;",
                    func='SELECT CONCAT(OLD."state", \':\', NEW."state") = ANY(\'{owed:held,owed:canceled,held:released,held:canceled,released:held,released:packed,released:shipped,released:canceled,packed:held,packed:shipped,packed:canceled,shipped:delivered,shipped:returned,delivered:returned}\'::text[]) INTO _is_valid_transition; IF (_is_valid_transition IS FALSE AND OLD."state" IS DISTINCT FROM NEW."state") THEN RAISE EXCEPTION \'pgtrigger: Invalid transition of field "state" from "%" to "%" on table %\', OLD."state", NEW."state", TG_TABLE_NAME; ELSE RETURN NEW; END IF;',
                    hash="239093a7e84009fdc262a9aed34fba81efffa272",
                    operation="UPDATE",
                    pgid="pgtrigger_in_order_8aff1",
                    table="fulfillment_shipment",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="shipment",
            trigger=pgtrigger.compiler.Trigger(
                name="kept",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="3c052adc0148c08390d98a44a3ad63c3c23be9f5",
                    operation="DELETE",
                    pgid="pgtrigger_kept_025b3",
                    table="fulfillment_shipment",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="orderrow",
            constraint=models.UniqueConstraint(
                fields=("task", "shipment"), name="one_row_a_parcel"
            ),
        ),
    ]
