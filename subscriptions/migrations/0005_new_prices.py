from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("billing", "0011_invoice_purpose"),
        ("subscriptions", "0004_say_purposes"),
    ]

    operations = [
        migrations.AddField(
            model_name="item",
            name="next_price_told_on",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="signup",
            name="shipping_free_from",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="kept_credit",
            field=models.PositiveBigIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="subscription",
            name="next_free_from",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="next_price",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="next_price_on",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="next_price_told_on",
            field=models.DateField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="shipping_free_from",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="worth_changed",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddIndex(
            model_name="subscription",
            index=models.Index(
                condition=models.Q(("worth_changed", True)), fields=["id"], name="subscription_cut"
            ),
        ),
    ]
