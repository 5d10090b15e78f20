from typing import Any

from django.core.management.base import CommandError, CommandParser

from billing.ops.models import Shop
from billing.safeguards import switches
from config.management.reporting import SwitchCommand


class Command(SwitchCommand):
    help = "Pause renewals and retries, or resume them for all or some customers."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["pause", "resume"])
        parser.add_argument("--percent", type=int, help="resume for this share, from 1 to 100")

    def handle(self, *args: Any, action: str, percent: int | None, **options: Any) -> None:
        if percent is not None and (action == "pause" or not 1 <= percent <= 100):
            raise CommandError("--percent goes with resume, and is from 1 to 100.")
        percent = 0 if action == "pause" else percent or 100
        if percent and (restore := switches.unresumed_restore()):
            self.stderr.write(restore.warning(Shop.load()))
        try:
            switches.set_renewals(percent=percent, actor=self.actor, reason=options["reason"])
        except switches.SwitchError as error:
            raise CommandError(error) from None
        said = f"Renewals run for {percent}% of customers." if percent else "Renewals are paused."
        self.report(options, {"renewals_percent": percent}, [said])
