"""Django's `migrate`, with a shortcut through dj-stripe's history on a new database.

Replaying that history takes about 50 s. Building its tables from the models takes about 3.
It makes the cache's table too.
"""

from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.core.management.commands import migrate
from django.db import connections
from django.db.migrations.executor import MigrationExecutor

SPECIAL_RUNS = ["app_label", "check_unapplied", "fake", "fake_initial", "plan", "prune"]


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if not any(options[name] for name in SPECIAL_RUNS):
            self.verbosity = options["verbosity"]
            connection = connections[options["database"]]
            report: Any = self.migration_progress_callback  # django-stubs types its two ends apart
            self._install(MigrationExecutor(connection, report))
        super().handle(*args, **options)
        if not (options["plan"] or options["check_unapplied"]):
            call_command("createcachetable", database=options["database"], verbosity=0)

    def _install(self, executor: MigrationExecutor) -> None:
        graph = executor.loader.graph
        if any(app == "djstripe" for app, _ in executor.loader.applied_migrations):
            return
        # dj-stripe goes last: with its models in the state, every later step would redraw them.
        others = [node for node in graph.leaf_nodes() if node[0] != "djstripe"]
        plan = executor.migration_plan(others)
        if executor.loader.detect_conflicts() or any(m.app_label == "djstripe" for m, _ in plan):
            return
        executor.migrate(others, plan)

        with executor.connection.schema_editor() as editor:  # one transaction
            djstripe = apps.get_app_config("djstripe")
            for model in djstripe.get_models():
                if model._meta.can_migrate(executor.connection):
                    editor.create_model(model)
            # The one way in which its migrations differ from its models: wider ids in join tables.
            for model in djstripe.get_models(include_auto_created=True):
                if model._meta.auto_created:
                    table = editor.quote_name(model._meta.db_table)
                    editor.execute(f"ALTER TABLE {table} ALTER id TYPE bigint")
            for app, name in sorted(graph.nodes):
                if app == "djstripe":
                    executor.recorder.record_applied(app, name)
        if self.verbosity:
            self.stdout.write("  Building dj-stripe's tables..." + self.style.SUCCESS(" OK"))
