"""All background work, in the order in which one pass over it gets the most done."""

from django.conf import settings

from billing import charging, checkouts, collection, events, sweep
from billing.ops import outbox
from billing.ops.crew import Job
from fulfillment import release
from subscriptions import lifecycle, renewals
from subscriptions.notices import reminders

JOBS = {
    job.name: job
    for job in (
        Job("provider", "general", (sweep.SWEEP, checkouts.WATCH, events.PROCESS), threads=24),
        # Unknown outcomes come first: a customer may be waiting to hear.
        Job(
            "renewals",
            "renewals",
            (charging.RESOLVE, collection.COLLECT, renewals.RENEW),
            threads=settings.RENEWAL_THREADS,
            seconds=600,
        ),
        Job(
            "calendar",
            "general",
            (collection.COUNT_GRACE, lifecycle.FINISH, release.RELEASE, reminders.REMIND),
            threads=4,
        ),
        Job("outbox", "general", (outbox.DELIVER,), threads=16),
    )
}
