"""What the commands that report a result have in common."""

import json
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from rich.console import Console
from rich.progress import Progress


class ReportCommand(BaseCommand):
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def report(self, options: dict[str, Any], result: dict[str, Any], lines: list[str]) -> None:
        self.stdout.write(json.dumps(result) if options["json"] else "\n".join(lines))

    def progress(self) -> Progress:
        return Progress(console=Console(stderr=True), redirect_stdout=False)
