import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("subscriptions", "0009_names_after_apostrophes")]

    operations = [
        migrations.AddField(
            model_name="signup",
            name="restarts",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="subscriptions.subscription",
            ),
        ),
        migrations.AlterField(
            model_name="gift",
            name="asks_address",
            field=models.BooleanField(help_text="If so, the signup's address only sets the price."),
        ),
    ]
