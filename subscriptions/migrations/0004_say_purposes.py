"""Gives the invoices and parcels of version 0.1.0 their purposes. Most keep the default."""

from django.db import migrations


def say_purposes(apps, schema_editor):
    invoices = apps.get_model("billing", "Invoice").objects
    first = invoices.filter(cycle__period=0)
    first.filter(cycle__subscription__arrival=None).update(purpose="signup")
    first.exclude(cycle__subscription__arrival=None).update(purpose="imported")
    invoices.exclude(gift=None).update(purpose="gift")
    parcels = apps.get_model("fulfillment", "Shipment").objects
    parcels.filter(invoice__purpose="gift").update(purpose="gift")
    parcels.exclude(replaces=None).update(purpose="replacement")


class Migration(migrations.Migration):
    dependencies = [
        ("billing", "0011_invoice_purpose"),
        ("fulfillment", "0004_shipment_purpose"),
        ("subscriptions", "0003_gift_link_digests"),
    ]

    operations = [migrations.RunPython(say_purposes, migrations.RunPython.noop, elidable=True)]
