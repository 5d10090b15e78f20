from typing import Any

from django.core.management.base import CommandParser

from config.management.reporting import ReportCommand
from fulfillment import orders


class Command(ReportCommand):
    help = "Print the released parcels that have not shipped as CSV, for buying their labels."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--format", required=True, choices=orders.LAYOUTS)

    def handle(self, *args: Any, **options: Any) -> None:
        ids = list(orders.needing_labels().values_list("pk", flat=True))
        self.stdout.write(orders.LAYOUTS[options["format"]].first_line, ending="")
        with self.progress() as progress:
            for start in progress.track(range(0, len(ids), orders.PAGE), description="Exporting"):
                texts = orders.export(options["format"], ids[start : start + orders.PAGE])
                self.stdout.write("".join(texts.values()), ending="")
