from typing import Any

from django.core.management.base import CommandParser
from django.db import Error, OperationalError

from config.db import refusals
from config.deploys import emergencies, window
from config.management.reporting import ReportCommand


class Command(ReportCommand):
    help = "Exit 1 in the renewal window. Run it before each deploy."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        emergencies.add_option(parser)

    def handle(self, *args: Any, emergency: str | None, **options: Any) -> None:
        reason = emergencies.checked_reason(emergency)
        in_window, ends_at, audited = None, None, False
        try:
            if refusal := refusals.find():
                raise OperationalError(refusal)
            verdict = window.verdict()
            in_window, why, ends_at = verdict.in_window, verdict.why, verdict.ends_at
            if reason:
                audited = emergencies.record("emergency_deploy", reason, in_window=in_window)
        except Error as error:
            # An emergency still passes: the deploy may be what mends the database.
            why = f"The database could not be used: {' '.join(str(error).split())}"

        ok = bool(reason) or in_window is False
        if reason:
            advice = f"Go ahead. The emergency is {'' if audited else 'NOT '}in the audit trail."
        else:
            advice = "Go ahead." if ok else "Do not deploy. If it can't wait: --emergency REASON"
        result = {
            "ok": ok,
            "in_window": in_window,
            "why": why,
            "ends_at": ends_at.isoformat(timespec="seconds") if ends_at else None,
            "emergency": reason,
            "audited": audited,
        }
        self.report(options, result, [why, advice])
        if not ok:
            raise SystemExit(1)
