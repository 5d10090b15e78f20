from dataclasses import asdict
from textwrap import wrap
from typing import Any

from django.core.management.base import CommandError, CommandParser

from config import doctor
from config.management.reporting import ReportCommand

INDENT = " " * 15


class Command(ReportCommand):
    help = (
        "Check the database, Stripe, the webhook, mail and workers. Exits 1 if any needs mending."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--mail-to", default="", metavar="ADDRESS", help="send a test message")

    def handle(self, *args: Any, mail_to: str, **options: Any) -> None:
        findings, lines = list(doctor.examine(mail_to=mail_to)), []
        for finding in findings:
            lines.append(f"{'FAIL' if finding.mend else 'ok':5}{finding.check:10}{finding.found}")
            lines += [INDENT + line for line in wrap(finding.mend, 85, break_on_hyphens=False)]
        ok = not any(finding.mend for finding in findings)
        checks = [{"ok": not finding.mend, **asdict(finding)} for finding in findings]
        self.report(options, {"ok": ok, "checks": checks}, lines)
        if not ok:
            raise CommandError("Mend what failed, and run it again.")
