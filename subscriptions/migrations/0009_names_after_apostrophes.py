"""Builds the two indexes of names again, since `Words` now has what follows an apostrophe too."""

from django.db import migrations

INDEXES = [
    ("billing", "Customer", "customer_name_words"),
    ("subscriptions", "Subscription", "subscription_name_words"),
]


def build_again(apps, schema_editor):
    for app, name, index_name in INDEXES:
        model = apps.get_model(app, name)
        [index] = [index for index in model._meta.indexes if index.name == index_name]
        schema_editor.remove_index(model, index, concurrently=True)
        schema_editor.add_index(model, index, concurrently=True)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("subscriptions", "0008_former_emails")]

    operations = [migrations.RunPython(build_again, migrations.RunPython.noop, elidable=True)]
