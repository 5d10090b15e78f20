"""No test here may use the database, so each also shows that the lint needs none."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.loader import MigrationLoader

from config.deploys import migration_lint

A_TEST = "tests/config/deploys/test_migration_lint.py::test_what_only_expands_passes"
DROP = "RemoveField('shop', 'colour')"
NOT_NULL = "AddField('shop', 'motto', models.TextField(default=''))"
WITH_DEFAULT = "AddField('shop', 'slogan', models.TextField(db_default=''))"
NULLABLE = "AddField('shop', 'tagline', models.TextField(null=True))"
UNIQUE = "AddConstraint('auditentry', models.UniqueConstraint(fields=['at'], name='one'))"
NEW_TABLE = (
    "CreateModel('Note', [('id', models.BigAutoField(primary_key=True))]), "
    "AddField('note', 'shop', models.OneToOneField('ops.shop', models.CASCADE)), "
    "AddConstraint('note', models.UniqueConstraint(fields=['id', 'shop'], name='one_note'))"
)


@pytest.fixture(scope="module")
def models_today():
    return MigrationLoader(None).project_state()


@pytest.fixture
def lint(add_migration, models_today):
    """What the lint says against a migration, or nothing if it passes."""

    def run(operations, **attributes):
        migration = add_migration("ops", operations, **attributes)
        return "\n".join(migration_lint.lint(migration, models_today).errors)

    return run


def test_the_command_fails_and_names_only_the_migration_at_fault(add_migration):
    add_migration("ops", DROP)
    output = StringIO()

    with pytest.raises(CommandError, match="Expand, then contract"):
        call_command("lint_migrations", stdout=output)

    [error] = [line for line in output.getvalue().splitlines() if ": error: " in line]
    assert error.startswith("ops.9000_next: ") and "DROPPING columns" in error


@pytest.mark.parametrize(
    ("operations", "complaint"),
    [
        (DROP, "DROPPING columns"),
        ("DeleteModel('logo')", "DROPPING table"),
        (NOT_NULL, "NOT NULL"),
        (f"{NOT_NULL}, {WITH_DEFAULT}", "motto to shop: NOT NULL"),
        (
            f"{NULLABLE}, AlterField('shop', 'tagline', models.TextField(db_default=''))",
            "NOT NULL",
        ),
        ("RenameField('shop', 'colour', 'color')", "RENAMING columns"),
        ("RenameModel('logo', 'picture')", "RENAMING tables"),
        ("AlterField('shop', 'name', models.CharField(max_length=8))", "ALTERING columns"),
        ("RunSQL('alter table ops_shop\\n drop column colour')", "DROPPING columns"),
        ("RunSQL('SELECT 1; DROP TABLE ops_logo')", "DROPPING table"),
        (UNIQUE, "names no failure_mode_test"),
        ("AddField('shop', 'code', models.TextField(null=True, unique=True))", "uniqueness"),
        ("AlterUniqueTogether('auditentry', {('at', 'action')})", "uniqueness"),
        ("AlterField('user', 'email', models.EmailField())", "uniqueness"),
        ("RunSQL('create unique index one on ops_shop (name)')", "uniqueness"),
    ],
)
def test_what_could_break_the_running_release_fails(lint, operations, complaint):
    assert complaint in lint(operations)


@pytest.mark.parametrize(
    "operations",
    [
        NULLABLE,
        WITH_DEFAULT,
        NEW_TABLE,
        "AddField('shop', 'extra', models.JSONField(db_default={}))",
        "RunPython(RunPython.noop)",
        "pgtrigger.migrations.RemoveTrigger('auditentry', 'append_only')",
        "AlterField('shop', 'colour', models.CharField(max_length=7, null=True)), "
        f"SeparateDatabaseAndState(state_operations=[{DROP}])",
    ],
)
def test_what_only_expands_passes(lint, operations):
    assert lint(operations) == ""


def test_a_change_of_uniqueness_passes_only_with_a_test_that_exists(lint):
    assert lint(UNIQUE, failure_mode_test=A_TEST) == ""
    assert "does not exist" in lint(UNIQUE, failure_mode_test=f"{A_TEST}_not")
    assert "does not exist" in lint(UNIQUE, failure_mode_test="tests/test_none.py::test_it")
    assert "uniqueness" in lint(UNIQUE, contract="No excuse for this.")


def test_a_contract_step_passes_with_its_reason(lint):
    assert lint(DROP, contract="Nothing has used it since 0.2.") == ""
    assert "DROPPING" in lint(DROP, contract=" ")
    assert "DROPPING" in lint(DROP, initial=True)
