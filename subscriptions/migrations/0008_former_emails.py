"""Keeps customers' former addresses, which until now only the email about each change had."""

import django.db.models.deletion
from django.db import migrations, models

import billing.ops.clock


def keep_former_emails(apps, schema_editor):
    customers = apps.get_model("billing", "Customer").objects
    former = apps.get_model("subscriptions", "FormerEmail").objects
    moves = apps.get_model("ops", "OutboxMessage").objects.filter(key__startswith="email_changed:")
    for move in moves.order_by("id").iterator():
        customer = customers.filter(public_id=move.payload.get("customer")).first()
        if customer and move.payload.get("to"):
            former.create(customer=customer, email=move.payload["to"], until=move.created_at)


class Migration(migrations.Migration):
    dependencies = [("subscriptions", "0007_discount_allowance")]

    operations = [
        migrations.CreateModel(
            name="FormerEmail",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("email", models.EmailField(db_index=True, max_length=254)),
                ("until", models.DateTimeField(default=billing.ops.clock.now)),
                (
                    "customer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="billing.customer",
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.RunPython(keep_former_emails, migrations.RunPython.noop, elidable=True),
    ]
