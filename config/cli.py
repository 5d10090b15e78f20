"""The `nextbag` command: choose the settings, then hand over to Django."""

import logging.config
import os
import sys
from importlib import import_module

import structlog
from django.conf import settings
from django.core.management import execute_from_command_line
from django.db import Error

from config.db import refusals

NEEDS_NO_SHOP = {"help", "version", "--version", "makemigrations", "lint_migrations"}
# These create what the settings need, so they have to run before Django does.
LAUNCHERS = {"demo": "config.demo.launcher", "gameday": "config.demo.gameday.launcher"}
ROLES = {"serve": "web", "worker": "supervisor"}
NEEDS_NO_DATABASE = {
    "check",
    "collectstatic",
    "diffsettings",
    "findstatic",
    "sendtestemail",
    "spectacular",
}
# These put a database's refusal in a report of their own.
REPORT_REFUSALS = {"deploy_check", "doctor"}


def main() -> None:
    arguments = sys.argv[1:] or ["help"]
    command = arguments[0]
    offline = command in NEEDS_NO_SHOP or not {"-h", "--help"}.isdisjoint(arguments)

    if command in LAUNCHERS:
        import_module(LAUNCHERS[command]).main(arguments[1:])
        return
    os.environ["NEXTBAG_ROLE"] = ROLES.get(command, "command")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.offline" if offline else _settings())
    if command in REPORT_REFUSALS and not offline:
        refusals.ask_ahead()
    elif command not in NEEDS_NO_DATABASE and not offline:
        _stop_if_refused(waits=command in ROLES)
    try:
        execute_from_command_line(["nextbag", *arguments])
    except Error as error:
        refusal = refusals.behind(error)
        if refusal is None or "--traceback" in arguments:
            raise
        raise SystemExit(str(refusal)) from error


def _settings() -> str:
    """The settings for a command: with no database named, those of the running demo."""
    is_real = os.environ.get("DATABASE_URL", "").strip()
    return "config.settings" if is_real else "config.demo.settings"


def _stop_if_refused(*, waits: bool) -> None:
    """Exit if the database can't be used. With `waits`, an outage is only logged."""
    if (refusal := refusals.find()) is None:
        return
    if not (waits and refusal.passing):
        raise SystemExit(str(refusal))
    logging.config.dictConfig(settings.LOGGING)  # Django has yet to
    structlog.get_logger(__name__).error(
        "database_unavailable", error=refusal.reason, mend=refusal.mend
    )
