from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.urls import reverse

from billing.ops.models import Shop
from config.admin import setup
from config.deploys import doctor, emergencies
from config.deploys.doctor import Finding
from config.deploys.doctor.installation import NO_WORKER
from config.deploys.first_run import endpoint, owner
from config.management.reporting import command_line_actor


class Command(BaseCommand):
    help = (
        "Migrate, make the owner, register Stripe's webhook and run doctor. Safe to run again: "
        "it does only what is still needed."
    )
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--owner",
            default="",
            metavar="EMAIL",
            help=f"the first owner; with {owner.PASSWORD_VARIABLE} set too, nothing is asked",
        )
        parser.add_argument(
            "--new-secret",
            action="store_true",
            help="replace the webhook endpoint, if its secret has leaked or is wrong",
        )
        parser.add_argument("--mail-to", default="", metavar="ADDRESS", help="send a test message")
        emergencies.add_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        findings = []
        try:
            self._say("Migrating the database, which takes about a minute for a new one...")
            call_command("migrate", verbosity=0, emergency=options["emergency"])
            for finding in self._steps(options):
                findings.append(finding)
                # No worker can have been started on a database that was empty until now.
                if finding != NO_WORKER:
                    self._say(str(finding))
        except KeyboardInterrupt:
            raise CommandError("Stopped. Run `nextbag setup` again to go on from here.") from None
        if any(not finding.ok and finding != NO_WORKER for finding in findings):
            raise CommandError("Mend what failed, and run `nextbag setup` again.")
        self._say_what_is_left(has_worker=NO_WORKER not in findings)

    def _steps(self, options: dict[str, Any]) -> Iterator[Finding]:
        actor = command_line_actor()
        yield owner.ensure(email=options["owner"], actor=actor)
        yield from endpoint.ensure(actor=actor, new_secret=options["new_secret"])
        yield from doctor.examine(mail_to=options["mail_to"])

    def _say_what_is_left(self, *, has_worker: bool) -> None:
        site, shop = settings.SITE_URL, Shop.load()
        left = []
        if not has_worker:
            left.append("Start `nextbag serve` and `nextbag worker`, and keep them running")
        if steps := setup.before_selling(shop):
            left.append(f"Sign in at {site}{reverse('admin:index')}")
            left += [f"{step.words}: {site}{step.url}" for step in steps]
        if not left:
            self._say(f"\nThe shop is ready to sell, at {site}/")
            return
        self._say("\nBefore the shop can sell:")
        for number, words in enumerate(left, 1):
            self._say(f"  {number}. {words}")
        if not settings.LIVE:
            self._say("\nWith both running, `nextbag doctor --rehearse` tries a whole payment.")

    def _say(self, words: str) -> None:
        self.stdout.write(words)
        self.stdout.flush()
