import datetime
import functools
from decimal import Decimal

import django.contrib.postgres.fields
import django.core.serializers.json
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.db.models.functions.text
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import billing.ops.clock
import billing.ops.ids
import billing.ops.models.shop


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="AlertWatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("leased_until", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "looked_at",
                    models.DateTimeField(blank=True, help_text="In real time.", null=True),
                ),
                ("turning", models.JSONField(default=dict)),
                ("offset", models.DurationField(blank=True, null=True)),
                ("steady_since", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=billing.ops.clock.now)),
                ("actor_kind", models.CharField(db_index=True, max_length=16)),
                ("actor", models.CharField(blank=True, max_length=254)),
                ("action", models.CharField(db_index=True, max_length=64)),
                ("subject", models.CharField(db_index=True, max_length=40)),
                ("reason", models.TextField(blank=True)),
                (
                    "details",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "audit entries",
            },
        ),
        migrations.CreateModel(
            name="ClockOffset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("offset", models.DurationField()),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(help_text="Host and process id.", max_length=300)),
                (
                    "started_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "beat_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("stopped", models.BooleanField(default=False, help_text="On purpose.")),
            ],
        ),
        migrations.CreateModel(
            name="Shop",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(default="Nextbag", max_length=80)),
                (
                    "support_email",
                    models.EmailField(
                        blank=True, help_text="Customers' replies go here.", max_length=254
                    ),
                ),
                (
                    "time_zone",
                    models.CharField(
                        default="America/New_York",
                        max_length=64,
                        validators=[billing.ops.models.shop.validate_time_zone],
                    ),
                ),
                ("currency", models.CharField(default="USD", max_length=3)),
                (
                    "terms",
                    models.TextField(
                        default="I agree to be charged now and at every renewal until I cancel. I can skip, change or cancel at any time before a renewal.",
                        help_text="Shown beside the box that a buyer ticks at checkout.",
                    ),
                ),
                (
                    "colour",
                    models.CharField(
                        default="#7a3b1d",
                        max_length=7,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A#[0-9a-fA-F]{6}\\Z", "Enter a colour such as #7a3b1d."
                            )
                        ],
                    ),
                ),
                ("logo_version", models.CharField(blank=True, editable=False, max_length=16)),
                ("logo_width", models.PositiveSmallIntegerField(default=0, editable=False)),
                (
                    "renewals_begin",
                    models.TimeField(
                        default=datetime.time(8, 0), help_text="In the shop's time zone."
                    ),
                ),
                (
                    "renewals_percent",
                    models.PositiveSmallIntegerField(
                        default=100,
                        editable=False,
                        validators=[django.core.validators.MaxValueValidator(100)],
                    ),
                ),
                (
                    "ship_days",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Sets the shipping date that customers are shown.",
                        validators=[django.core.validators.MaxValueValidator(14)],
                        verbose_name="days from roast to shipping",
                    ),
                ),
                (
                    "minimum_gap_days",
                    models.PositiveSmallIntegerField(
                        default=3,
                        help_text="After a late payment, the next renewal is at least this many days away.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(28),
                        ],
                    ),
                ),
                (
                    "retry_days",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.PositiveSmallIntegerField(
                            validators=[django.core.validators.MinValueValidator(1)]
                        ),
                        blank=True,
                        default=billing.ops.models.shop.default_retry_days,
                        help_text="Days after the first decline on which the card is tried again.",
                        size=8,
                    ),
                ),
                (
                    "grace_days",
                    models.PositiveSmallIntegerField(
                        default=14,
                        help_text="Days after the first decline until an unpaid subscription ends.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(90),
                        ],
                    ),
                ),
                (
                    "reminders_begin",
                    models.TimeField(
                        default=datetime.time(8, 0),
                        help_text="When each day's reminders go out, in the shop's time zone.",
                    ),
                ),
                (
                    "renewal_notice_days",
                    models.PositiveSmallIntegerField(
                        default=3,
                        help_text="Days before a renewal that its reminder goes out.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(28),
                        ],
                    ),
                ),
                (
                    "long_term_notice_days",
                    models.PositiveSmallIntegerField(
                        default=20,
                        help_text="The same, where boxes come more than a month apart.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(90),
                        ],
                        verbose_name="long-term notice days",
                    ),
                ),
                (
                    "card_notice_days",
                    models.PositiveSmallIntegerField(
                        default=14,
                        help_text="Days before the first renewal for which the card will have expired.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(28),
                        ],
                    ),
                ),
                (
                    "grace_notice_days",
                    models.PositiveSmallIntegerField(
                        default=2,
                        help_text="Days before the last day of grace that the customer is warned.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(28),
                        ],
                    ),
                ),
                (
                    "price_notice_days",
                    models.PositiveSmallIntegerField(
                        default=21,
                        help_text="Days from announcing a price until subscribers can be charged it.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(90),
                        ],
                    ),
                ),
                ("refund_limit", models.PositiveBigIntegerField(default=5000)),
                (
                    "roaster_kilograms",
                    models.DecimalField(
                        decimal_places=2,
                        default=Decimal("25"),
                        help_text="The most green coffee that it takes at once.",
                        max_digits=6,
                        validators=[django.core.validators.MinValueValidator(Decimal("0.05"))],
                        verbose_name="roaster load, in kg",
                    ),
                ),
                (
                    "keep_event_days",
                    models.PositiveSmallIntegerField(
                        default=90,
                        help_text="At least 35, since Stripe can send one again for 30 days.",
                        validators=[django.core.validators.MinValueValidator(35)],
                        verbose_name="days to keep Stripe's events",
                    ),
                ),
                (
                    "keep_mail_days",
                    models.PositiveSmallIntegerField(
                        default=730,
                        help_text="They are evidence in a dispute, which can come 120 days or more later.",
                        validators=[django.core.validators.MinValueValidator(120)],
                        verbose_name="days to keep emails",
                    ),
                ),
                ("releases_held", models.BooleanField(default=False, editable=False)),
                ("banner", models.CharField(blank=True, editable=False, max_length=300)),
                (
                    "site_url",
                    models.CharField(
                        default=billing.ops.models.shop.this_site, editable=False, max_length=255
                    ),
                ),
                ("opened_at", models.DateTimeField(default=billing.ops.clock.now, editable=False)),
                (
                    "installation",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.token, *(10,)),
                        editable=False,
                        max_length=16,
                    ),
                ),
                (
                    "key_prefix",
                    models.CharField(
                        default=functools.partial(billing.ops.ids.token, *(10,)),
                        editable=False,
                        max_length=16,
                    ),
                ),
            ],
            options={
                "verbose_name": "shop settings",
                "verbose_name_plural": "shop settings",
                "permissions": [
                    ("view_operations", "Can see the operations page"),
                    ("pause_renewals", "Can pause renewals"),
                    ("resume_renewals", "Can resume renewals"),
                    ("hold_releases", "Can hold releases"),
                    ("resume_releases", "Can resume releases"),
                ],
            },
        ),
        migrations.CreateModel(
            name="OutboxMessage",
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
                ("topic", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=200, unique=True)),
                (
                    "payload",
                    models.JSONField(
                        default=dict, encoder=django.core.serializers.json.DjangoJSONEncoder
                    ),
                ),
                ("urgent", models.BooleanField(default=False)),
                ("not_before", models.DateTimeField(blank=True, null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("dropped", "Dropped: no longer true"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
            ],
        ),
        migrations.CreateModel(
            name="PoolWait",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("role", models.CharField(max_length=32)),
                ("host", models.CharField(max_length=255)),
                ("at", models.DateTimeField()),
                ("seconds", models.FloatField(help_text="The mean wait.")),
            ],
        ),
        migrations.CreateModel(
            name="RequestKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", models.CharField(max_length=64)),
                ("key", models.CharField(max_length=255)),
                ("fingerprint", models.CharField(max_length=64)),
                (
                    "answer",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder, null=True
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.db.models.functions.datetime.Now(), db_index=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SentMail",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=200, unique=True)),
                ("customer", models.CharField(blank=True, db_index=True, max_length=40)),
                ("to", models.EmailField(db_index=True, max_length=254)),
                ("subject", models.TextField()),
                ("text", models.TextField()),
                ("sent_at", models.DateTimeField(db_index=True, default=billing.ops.clock.now)),
            ],
            options={
                "verbose_name": "sent email",
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                ("email", models.EmailField(max_length=254, unique=True)),
                ("name", models.CharField(blank=True, max_length=120)),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False, help_text="Can open the admin.", verbose_name="staff"
                    ),
                ),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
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
                        default=functools.partial(billing.ops.ids.new_id, *("alert",)),
                        editable=False,
                        max_length=40,
                        unique=True,
                        verbose_name="id",
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=64)),
                (
                    "severity",
                    models.CharField(
                        choices=[("page", "Page"), ("warning", "Warning")], max_length=8
                    ),
                ),
                ("summary", models.TextField()),
                (
                    "subscriptions",
                    models.PositiveIntegerField(
                        default=0, help_text="The shop's size at the time."
                    ),
                ),
                ("opened_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                (
                    "raised_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="In real time."
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("resolved_at", None)),
                        fields=("name",),
                        name="one_open_alert",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="AlertMessage",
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
                ("about", models.CharField(max_length=120)),
                (
                    "action",
                    models.CharField(
                        choices=[("trigger", "Trigger"), ("resolve", "Resolve")],
                        default="trigger",
                        max_length=8,
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("email", "Email"),
                            ("pagerduty", "PagerDuty"),
                            ("slack", "Slack"),
                        ],
                        max_length=16,
                    ),
                ),
                ("to", models.EmailField(blank=True, max_length=254)),
                ("subject", models.TextField()),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(default=billing.ops.clock.now)),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("sent_at", None)), fields=["id"], name="alert_unsent"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("about", "channel", "to", "action"), name="one_alert_message"
                    )
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="24db284894fdfd12bac09d6d5c879e0f8d47a091",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_c6913",
                    table="ops_auditentry",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.CreateModel(
            name="Logo",
            fields=[
                (
                    "shop",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ops.shop",
                    ),
                ),
                ("png", models.BinaryField()),
            ],
        ),
        migrations.AddConstraint(
            model_name="shop",
            constraint=models.CheckConstraint(condition=models.Q(("id", 1)), name="one_shop"),
        ),
        migrations.AddIndex(
            model_name="outboxmessage",
            index=models.Index(
                condition=models.Q(("state", "waiting")),
                fields=["-urgent", "id"],
                name="outbox_waiting",
            ),
        ),
        migrations.AddConstraint(
            model_name="poolwait",
            constraint=models.UniqueConstraint(fields=("role", "host"), name="one_pool_wait"),
        ),
        migrations.AddConstraint(
            model_name="requestkey",
            constraint=models.UniqueConstraint(fields=("scope", "key"), name="one_request_a_key"),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("email"), name="user_email_any_case"
            ),
        ),
    ]
