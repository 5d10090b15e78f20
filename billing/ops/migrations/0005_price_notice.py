import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ops", "0004_forget_refused_addresses"),
    ]

    operations = [
        migrations.AlterField(
            model_name="shop",
            name="price_notice_days",
            field=models.PositiveSmallIntegerField(
                default=21,
                help_text="A subscriber is emailed this many days before they first pay a higher price.",
                validators=[
                    django.core.validators.MinValueValidator(7),
                    django.core.validators.MaxValueValidator(30),
                ],
            ),
        ),
    ]
