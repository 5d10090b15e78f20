import secrets
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

MIGRATION = """
import pgtrigger.compiler, pgtrigger.migrations
from django.db import models
from django.db.migrations import *

class Migration(Migration):
    dependencies = [({app!r}, {previous!r})]
    operations = [{operations}]
"""


@pytest.fixture
def add_migration(settings, tmp_path, monkeypatch):
    """Gives a copy of an app's migrations one more, named 9000_next, and returns it."""

    def add(app, operations, **attributes):
        package = tmp_path / f"migrations_{secrets.token_hex(4)}"
        shutil.copytree(Path(apps.get_app_config(app).path) / "migrations", package)
        previous = max(package.glob("0*.py")).stem
        (package / "9000_next.py").write_text(
            MIGRATION.format(app=app, previous=previous, operations=operations)
            + "".join(f"    {name} = {value!r}\n" for name, value in attributes.items())
        )
        monkeypatch.syspath_prepend(tmp_path)
        settings.MIGRATION_MODULES = {app: package.name}
        return import_module(f"{package.name}.9000_next").Migration("9000_next", app)

    return add
