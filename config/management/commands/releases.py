from typing import Any

from django.core.management.base import CommandParser

from billing.safeguards import switches
from config.management.reporting import SwitchCommand


class Command(SwitchCommand):
    help = "Hold parcels back at their cut-off, or let them be released again."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["hold", "resume"])

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        held = action == "hold"
        switches.hold_releases(held=held, actor=self.actor, reason=options["reason"])
        said = "Releases are held." if held else "Parcels are released at their cut-off."
        self.report(options, {"releases_held": held}, [said])
