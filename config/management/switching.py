"""What the commands that throw a switch have in common."""

from django.core.management.base import CommandParser
from psutil import Process

from billing.ops.audit import Actor
from config.management.reporting import ReportCommand


def command_line_actor() -> Actor:
    return Actor("staff", f"{Process().username()} (command line)")


class SwitchCommand(ReportCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reason", default="", help="kept in the audit trail")

    @property
    def actor(self) -> Actor:
        return command_line_actor()
