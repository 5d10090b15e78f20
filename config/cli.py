"""The `nextbag` command: choose the settings, then hand over to Django."""

import os
import sys
from importlib import import_module

from django.core.management import execute_from_command_line

NEEDS_NO_SHOP = {"help", "version", "--version", "makemigrations", "lint_migrations"}
# These create what the settings need, so they have to run before Django does.
LAUNCHERS = {"demo": "config.demo.launcher", "gameday": "config.demo.gameday.launcher"}
ROLES = {"serve": "web", "worker": "supervisor"}


def main() -> None:
    arguments = sys.argv[1:] or ["help"]
    command = arguments[0]
    offline = command in NEEDS_NO_SHOP or not {"-h", "--help"}.isdisjoint(arguments)

    if command in LAUNCHERS:
        import_module(LAUNCHERS[command]).main(arguments[1:])
        return
    os.environ["NEXTBAG_ROLE"] = ROLES.get(command, "command")
    os.environ.setdefault(
        "DJANGO_SETTINGS_MODULE", "config.offline" if offline else "config.settings"
    )
    execute_from_command_line(["nextbag", *arguments])
