from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from billing.ops.audit import Actor
from config.management.reporting import ReportCommand
from subscriptions.imports import importing, layouts, wording
from subscriptions.imports.cards import ProviderDownError
from subscriptions.imports.layouts import Options


def _column(typed: str) -> tuple[str, str]:
    name, equals, header = typed.partition("=")
    if not equals or name not in layouts.OWN | layouts.OTHERS:
        raise ArgumentTypeError(
            f"write FIELD=HEADER, with one of: {', '.join(layouts.OWN | layouts.OTHERS)}"
        )
    return name, header


def _product(typed: str) -> tuple[str, list[str]]:
    name, _, ours = typed.rpartition("=")
    parts = [part.strip() for part in ours.split(",")]
    if not name or len(parts) != 3:
        raise ArgumentTypeError("write NAME=SKU,ROAST,GRIND. The last two may be empty")
    return name, parts


def _contents(path: Path) -> bytes:
    if path.stat().st_size > layouts.MOST_BYTES:
        raise OSError(f"{path} is over {layouts.MOST_BYTES // 10**6} MB. Split it.")
    return path.read_bytes()


class Command(ReportCommand):
    help = "Import subscribers, on hold, from CSV or xlsx: all of them or, with any error, none."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="only say what would happen")
        parser.add_argument("--cards", type=Path, help="Stripe's file of copied cards")
        parser.add_argument("--date-order", choices=["dmy", "mdy"], default="")
        for option, kind, shape in (
            ("--column", _column, "FIELD=HEADER"),
            ("--product", _product, "NAME=SKU,ROAST,GRIND"),
        ):
            parser.add_argument(option, type=kind, metavar=shape, action="append", default=[])

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            outcome = self._run(options)
        except (OSError, ProviderDownError) as error:
            errors = [{"row": None, "column": "", "message": str(error)}]
            self.report(options, {"created": 0, "unchanged": 0, "errors": errors, "rows": []}, [])
            raise CommandError(f"Nothing was imported. {error}") from None
        summary, faults = outcome.summary(), outcome.faults
        if options["json"]:
            errors = [fault._asdict() for fault in faults]
            self.report(options, summary | {"errors": errors, "rows": list(outcome.rows())}, [])
        else:
            rows = wording.table(outcome) if options["dry_run"] else ()
            lines = ["Row " + "  ".join(map(str, row)) for row in rows]
            lines += [f"Row {row}, {column}: " * bool(row) + words for row, column, words in faults]
            done = not (faults or options["dry_run"])
            self.report(
                options, {}, [*lines, *wording.sentences(summary, outcome.shop.currency, done=done)]
            )
        if faults:
            raise CommandError(
                f"Nothing was imported. Errors: {len(faults):,}. The first: {faults[0].message}"
            )

    def _run(self, options: dict[str, Any]) -> importing.Outcome:
        with self.progress() as progress:
            bar = progress.add_task("Checking" if options["dry_run"] else "Importing", total=None)
            return importing.run(
                _contents(options["file"]),
                card_map=_contents(options["cards"]) if options["cards"] else b"",
                options=Options(
                    dict(options["column"]), dict(options["product"]), options["date_order"]
                ),
                actor=None if options["dry_run"] else Actor("staff", "command line"),
                on_progress=lambda done, total: progress.update(bar, completed=done, total=total),
            )
