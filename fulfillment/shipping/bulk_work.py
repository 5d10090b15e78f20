"""Work on many parcels at once, which a worker does a part at a time while staff watch."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import QuerySet

from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.jobs.runner import Chore
from fulfillment.models import OrderRow, RoastDay, Shipment, Task
from fulfillment.parcels import amending, progress
from fulfillment.shipping import label_import, order_export
from fulfillment.shipping.label_import import Outcome

Kind = Task.Kind

ITEMS_A_TURN = 500
# They hold addresses, and go out of date.
KEPT_FOR = timedelta(days=7)


def begin(
    kind: Kind, items: Sequence[Any], actor: Actor, *, day: RoastDay | None = None, **terms: Any
) -> Task:
    task = Task.objects.create(
        kind=kind, items=list(items), total=len(items), roast_day=day, by=actor.name, terms=terms
    )
    audit.record(actor, "begun", task, reason=terms.get("reason", ""), kind=kind, count=len(items))
    return task


def unfinished() -> QuerySet[Task]:
    return Task.objects.filter(finished_at=None).order_by("id")


def take_turn(task_id: int) -> None:
    """Do the next part of a task. A turn that is cut short is simply taken again."""
    task = unfinished().filter(pk=task_id).first()
    if task is None:
        return
    items = task.items[task.done : task.done + ITEMS_A_TURN]
    outcome = WORK[Kind(task.kind)](task, items, Actor("staff", task.by))
    done = task.done + len(items)
    ending = {"finished_at": clock.now(), "items": []} if done == task.total else {}
    unfinished().filter(pk=task_id, done=task.done).update(
        done=done,
        counts=Counter(task.counts) + outcome.counts,
        errors=task.errors + outcome.errors,
        leased_until=None,
        tries=0,
        **ending,
    )


def _each(step: Callable[..., bool], task: Task, ids: list[int], actor: Actor) -> Outcome:
    outcome = Outcome()
    for pk in ids:
        try:
            changed = step(shipment_id=pk, actor=actor, **task.terms)
        except progress.WrongStateError:
            changed = False
        outcome.counts["changed" if changed else "unchanged"] += 1
    return outcome


def _export(task: Task, ids: list[int], actor: Actor) -> Outcome:
    texts = order_export.export(task.terms["layout"], ids)
    rows = (OrderRow(task=task, shipment_id=pk, text=text) for pk, text in texts.items())
    OrderRow.objects.bulk_create(rows, ignore_conflicts=True)
    return Outcome(Counter(exported=len(texts), left_out=len(ids) - len(texts)))


def _track(task: Task, rows: list[label_import.Label], actor: Actor) -> Outcome:
    return label_import.apply(rows, task.terms["columns"], actor)


def exported(task: Task) -> Iterator[str]:
    """Put together an export's file, less the parcels since held back or shipped."""
    yield order_export.LAYOUTS[task.terms["layout"]].first_line
    rows = task.rows.filter(shipment__state__in=Shipment.READY).order_by("shipment")
    yield from rows.values_list("text", flat=True).iterator()


def forget_old() -> None:
    Task.objects.filter(finished_at__lt=clock.now() - KEPT_FOR).delete()


WORK: dict[Kind, Callable[[Task, list[Any], Actor], Outcome]] = {
    Kind.EXPORT: _export,
    Kind.TRACKING: _track,
    Kind.PACK: partial(_each, progress.pack),
    Kind.SUBSTITUTE: partial(_each, amending.substitute),
    Kind.POSTPONE: partial(_each, amending.postpone),
}

WORK_ON = Chore("parcel_task", unfinished, take_turn)
