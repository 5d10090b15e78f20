"""`migrate` for the demo and the tests, with a short cut: it skips dj-stripe's history.

Building its tables from their models is several times as quick as replaying their migrations, which
is what a real shop does. tests/system/test_schema.py checks that the two give the same schema.
"""

import django
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def migrate() -> None:
    executor = MigrationExecutor(connection)
    if not any(app == "djstripe" for app, _ in executor.loader.applied_migrations):
        # dj-stripe goes last: with its models in the state, every later step would redraw them.
        others = [node for node in executor.loader.graph.leaf_nodes() if node[0] != "djstripe"]
        plan = executor.migration_plan(others)
        if all(migration.app_label != "djstripe" for migration, _ in plan):
            executor.migrate(others, plan)
            _build_djstripe(executor)
    call_command("migrate", interactive=False, verbosity=0)


def _build_djstripe(executor: MigrationExecutor) -> None:
    with connection.schema_editor() as editor:  # one transaction
        djstripe = apps.get_app_config("djstripe")
        for model in djstripe.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        # The one way in which its migrations differ from its models: wider ids in join tables.
        for model in djstripe.get_models(include_auto_created=True):
            if model._meta.auto_created:
                table = editor.quote_name(model._meta.db_table)
                editor.execute(f"ALTER TABLE {table} ALTER id TYPE bigint")
        for app, name in sorted(executor.loader.graph.nodes):
            if app == "djstripe":
                executor.recorder.record_applied(app, name)


if __name__ == "__main__":
    django.setup()
    migrate()
