"""Checks that the version which is running can go on working after a migration."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.apps import apps
from django.conf import settings
from django.contrib.postgres.constraints import ExclusionConstraint
from django.db.migrations import Migration
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ModelState, ProjectState
from django.db.models import UniqueConstraint
from django_migration_linter.sql_analyser.analyser import analyse_sql_statements
from django_migration_linter.sql_analyser.postgresql import PostgresqlAnalyser

from config.deploys import transcript

# Hand-written SQL doesn't say what kind of constraint it drops, so any may be a unique one.
UNIQUENESS_IN_SQL = re.compile(r"\b(UNIQUE|PRIMARY KEY|DROP CONSTRAINT|DROP INDEX)\b")
TABLE = re.compile(r'(?:^(?:CREATE|ALTER) TABLE|^CREATE .*?INDEX .*? ON) "?(\w+)')


@dataclass
class Findings:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def lint_all() -> Iterator[tuple[Migration, Findings]]:
    """Lint every migration of our own apps but the initial ones, which needs no git history."""
    loader = MigrationLoader(None)
    ours = {app.label for app in apps.get_app_configs() if app.name in settings.SHOP_APPS}
    for key, migration in sorted(loader.disk_migrations.items()):
        if key[0] in ours and not (migration.initial and migration.name.endswith("_initial")):
            yield migration, lint(migration, loader.project_state(key, at_end=False))


def lint(migration: Migration, start: ProjectState) -> Findings:
    findings = Findings()
    breaking: list[str] = []
    uniqueness: list[str] = []
    new_tables: set[str] = set()
    state = start
    start.apps  # noqa: B018  (drawn once here, and copied from then on)
    # One operation at a time: given two columns, the linter lets one's default excuse the other.
    for operation in migration.operations:
        before, state = state, state.clone()
        operation.state_forwards(migration.app_label, state)
        sql = transcript.statements(operation, migration.app_label, before, state)
        new_tables |= {_table(each) for each in sql if each.upper().startswith("CREATE TABLE")}
        sql = [each.upper() for each in sql if _table(each) not in new_tables - {""}]

        errors, _, warnings = analyse_sql_statements(PostgresqlAnalyser, sql, ["ADD_UNIQUE"])
        problems = [error.message for error in errors]
        # The linter accepts this with a default, but the running version writes its NULLs itself.
        if any("SET NOT NULL" in each for each in sql) and not problems:
            problems.append("NOT NULL constraint on columns")
        breaking += [f"{operation.describe()}: {problem}" for problem in problems]
        findings.warnings += [f"{operation.describe()}: {each.message}" for each in warnings]
        by_hand = hasattr(operation, "sql") or hasattr(operation, "database_operations")
        if by_hand and any(map(UNIQUENESS_IN_SQL.search, sql)):
            uniqueness.append("its own SQL")

    for key in sorted(start.models.keys() & state.models.keys()):
        if _unique_rules(start.models[key]) != _unique_rules(state.models[key]):
            uniqueness.append(".".join(key))

    if not _declared(migration, "contract"):
        findings.errors += breaking
    if test := _declared(migration, "failure_mode_test"):
        if not _is_a_test(test):
            findings.errors.append(f"Its failure_mode_test, {test}, does not exist")
    elif uniqueness:
        findings.errors.append(
            f"It changes uniqueness ({', '.join(uniqueness)}) and names no failure_mode_test"
        )
    return findings


def _table(statement: str) -> str:
    found = TABLE.search(statement.upper())
    return found[1] if found else ""


def _unique_rules(model: ModelState) -> set[str]:
    constraints = model.options.get("constraints", [])
    return {
        *(name for name, column in model.fields.items() if column.unique),
        *(repr(sorted(names)) for names in model.options.get("unique_together") or ()),
        *(repr(c) for c in constraints if isinstance(c, UniqueConstraint | ExclusionConstraint)),
    }


def _declared(migration: Migration, name: str) -> str:
    value = getattr(migration, name, "")
    return value.strip() if isinstance(value, str) else ""


def _is_a_test(node_id: str) -> bool:
    found = re.fullmatch(r"(tests/(?:\w+/)*test_\w+\.py)::(test_\w+)", node_id)
    if not found or not (path := settings.BASE_DIR / found[1]).is_file():
        return False
    body = ast.parse(path.read_text()).body
    return any(isinstance(node, ast.FunctionDef) and node.name == found[2] for node in body)
