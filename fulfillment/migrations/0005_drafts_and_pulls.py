from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("fulfillment", "0004_shipment_purpose")]

    operations = [
        migrations.AddField(
            model_name="shipment",
            name="pulled_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="is_draft",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="task",
            name="summary",
            field=models.TextField(blank=True, db_default=""),
        ),
    ]
