from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("subscriptions", "0006_agree_shipping")]

    operations = [
        migrations.AddField(
            model_name="discount",
            name="allowance",
            field=models.CharField(
                choices=[
                    ("once", "Each customer, once"),
                    ("new", "New customers only"),
                    ("unlimited", "Anyone, any number of times"),
                ],
                db_default="once",
                default="once",
                help_text="A guest is known by their email and address together.",
                max_length=16,
                verbose_name="who can use it",
            ),
        ),
    ]
