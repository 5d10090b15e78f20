from typing import Any

from django.core.management.base import BaseCommand

from billing.ops.models import Shop
from subscriptions.imports import exporting


class Command(BaseCommand):
    help = "Print every subscription as CSV, in the layout that import_subscribers reads."

    def handle(self, *args: Any, **options: Any) -> None:
        for line in exporting.lines(Shop.load()):
            self.stdout.write(line, ending="")
