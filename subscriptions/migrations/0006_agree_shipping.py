"""Gives each subscription the shipping price that it pays now, as its agreed one."""

from datetime import timedelta

from django.db import migrations
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce, Greatest, Least
from django.utils import timezone


def agree_shipping(apps, schema_editor):
    method = apps.get_model("subscriptions", "ShippingMethod").objects
    method = method.filter(pk=OuterRef("shipping_method"))
    for model in ("Subscription", "Signup"):
        apps.get_model("subscriptions", model).objects.update(
            shipping_price=Coalesce("shipping_price", Subquery(method.values("price"))),
            shipping_free_from=Subquery(method.values("free_from")),
        )


def keep_announced_prices(apps, schema_editor):
    """Version 0.1.0 emailed each subscriber when a price was announced, so its day stands."""
    ahead = apps.get_model("ops", "ClockOffset").objects.values_list("offset", flat=True).first()
    today = (timezone.now() + (ahead or timedelta())).date()
    announced = apps.get_model("subscriptions", "Item").objects.exclude(next_price=None)
    # A day more than the least notice, since the shop's date may be behind that of UTC.
    announced.update(next_price_told_on=today - timedelta(days=8))
    shops = apps.get_model("ops", "Shop").objects
    shops.update(price_notice_days=Greatest(Least("price_notice_days", 30), 7))


class Migration(migrations.Migration):
    dependencies = [("ops", "0005_price_notice"), ("subscriptions", "0005_new_prices")]

    operations = [
        migrations.RunPython(agree_shipping, migrations.RunPython.noop, elidable=True),
        migrations.RunPython(keep_announced_prices, migrations.RunPython.noop, elidable=True),
    ]
