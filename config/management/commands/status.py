from dataclasses import asdict
from typing import Any

from config.management.reporting import ReportCommand
from subscriptions.monitoring.status import status


class Command(ReportCommand):
    help = "Show subscriptions by state, what is due, and what needs a person."

    def handle(self, *args: Any, **options: Any) -> None:
        now = status()
        states = ", ".join(f"{count} {state}" for state, count in now.subscriptions.items())
        waiting = f", the oldest for {now.oldest_due_seconds} s" if now.due else ""
        lines = [
            f"Shop time         {now.now}",
            f"Subscriptions     {states}",
            f"Renewals due      {now.due}{waiting}",
            f"Renewals running  {now.renewals_percent}%",
            f"Unknown attempts  {now.unknown_attempts}",
            *(f"Needs a person    {alert.count} × {alert.summary}" for alert in now.alerts),
        ]
        self.report(options, asdict(now), lines)
