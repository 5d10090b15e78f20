"""The `nextbag` command: choose the settings, then hand over to Django."""

import os
import sys

from django.core.management import execute_from_command_line

NEEDS_NO_SHOP = {"help", "version", "--version", "makemigrations"}
ROLES = {"serve": "web", "worker": "supervisor"}


def main() -> None:
    arguments = sys.argv[1:] or ["help"]
    command = arguments[0]
    offline = command in NEEDS_NO_SHOP or not {"-h", "--help"}.isdisjoint(arguments)

    if command == "demo":
        # The launcher creates what the settings need, so it has to run before Django does.
        from config.demo import launcher

        launcher.main(arguments[1:])
        return
    os.environ["NEXTBAG_ROLE"] = ROLES.get(command, "command")
    os.environ.setdefault(
        "DJANGO_SETTINGS_MODULE", "config.offline" if offline else "config.settings"
    )
    execute_from_command_line(["nextbag", *arguments])
