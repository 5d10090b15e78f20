from typing import Any

from django.core.management.base import BaseCommand, CommandError


class Command(BaseCommand):
    """Lists the demo in `nextbag help`. config.cli starts it, before Django is loaded."""

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("Run this with the `nextbag` command, which starts it before Django.")
