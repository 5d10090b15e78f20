from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from django.urls import reverse

from config.db import connection_limits
from config.jobs import ALERTS, JOBS
from config.worker.gc_tuning import collect_less
from config.worker.supervisor import Supervisor


class Command(BaseCommand):
    help = "Run renewals, webhooks, mail and all other background work. Start more for more."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--ready-file", type=Path, help="create this file once all clusters run tasks"
        )

    def handle(self, *args: Any, ready_file: Path | None, **options: Any) -> None:
        connection_limits.refuse_unless_budgets_fit()
        reverse("home")  # imports the views that mail links to, once for all processes
        collect_less()
        Supervisor([*JOBS.values(), ALERTS], ready_file=ready_file).run()
