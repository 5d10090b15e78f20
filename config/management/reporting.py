"""What the commands that report a result, or throw a switch, have in common."""

import json
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from psutil import Process
from rich.console import Console
from rich.progress import Progress

from billing.ops.audit import Actor


def command_line_actor() -> Actor:
    return Actor("staff", f"{Process().username()} (command line)")


class ReportCommand(BaseCommand):
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def report(self, options: dict[str, Any], result: dict[str, Any], lines: list[str]) -> None:
        self.stdout.write(json.dumps(result) if options["json"] else "\n".join(lines))

    def progress(self) -> Progress:
        return Progress(console=Console(stderr=True), redirect_stdout=False)


class SwitchCommand(ReportCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reason", default="", help="kept in the audit trail")

    @property
    def actor(self) -> Actor:
        return command_line_actor()
