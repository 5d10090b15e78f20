"""How far the recovery from a restore has got, in words."""

from django.db.models import Count, Q

from billing.models import ForgottenPayment, Restore

State = ForgottenPayment.State


def progress(restore: Restore) -> str:
    if restore.set_aside_at:
        return "Recovery has stopped after repeated errors"
    counts = restore.payments.aggregate(
        found=Count("pk"),
        adopted=Count("pk", filter=Q(state=State.ADOPTED)),
        unplaced=Count("pk", filter=Q(state=State.UNPLACED)),
    )
    step = f"Step {Restore.Stage.values.index(restore.stage) + 1} of {len(Restore.Stage) - 1}"
    stage = f"{step}, {restore.get_stage_display().lower()}"
    if restore.stage == Restore.Stage.DONE:
        stage = "Recovery is done"
    unplaced = f", {counts['unplaced']:,} left for a person" if counts["unplaced"] else ""
    return f"{stage}: {counts['adopted']:,} of {counts['found']:,} payments adopted{unplaced}"
