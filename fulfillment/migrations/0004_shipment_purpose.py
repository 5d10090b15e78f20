from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("fulfillment", "0003_end_prevented_disputes")]

    operations = [
        migrations.AddField(
            model_name="shipment",
            name="purpose",
            field=models.CharField(
                choices=[
                    ("subscription", "Subscription"),
                    ("gift", "Gift"),
                    ("replacement", "Replacement"),
                ],
                db_default="subscription",
                max_length=16,
            ),
        ),
    ]
