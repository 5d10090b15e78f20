from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from billing.safeguards import switches
from config.management.reporting import SwitchCommand


class Command(SwitchCommand):
    help = "Let a database that came from another site charge and mail its customers from here."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("site_url", help="this site's SITE_URL, to show that you mean it")

    def handle(self, *args: Any, site_url: str, **options: Any) -> None:
        if site_url.rstrip("/") != settings.SITE_URL:
            raise CommandError(f"This site is {settings.SITE_URL}. Nothing was changed.")
        switches.confirm_site(actor=self.actor, reason=options["reason"])
        lines = [
            f"The shop is {settings.SITE_URL}.",
            "Run `nextbag setup` to move Stripe's webhook.",
        ]
        self.report(options, {"site_url": settings.SITE_URL}, lines)
