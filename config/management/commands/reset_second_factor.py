from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from billing.ops import second_factor
from billing.ops.models import User
from config.management.reporting import command_line_actor


class Command(BaseCommand):
    help = "Let a member of staff who has lost their phone and recovery codes set up a new one."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        user = User.objects.filter(email=email.strip().lower(), is_staff=True).first()
        if user is None:
            raise CommandError(f"No member of staff signs in as {email}.")
        second_factor.reset(user, actor=command_line_actor(), reason="")
        self.stdout.write(f"{user.email} sets up a second factor at the next sign-in.")
