"""The local copy of Stripe's objects, in dj-stripe's tables.

It is written with the plain ORM, because dj-stripe's own sync calls Stripe inside a
transaction and stores the API key.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db import IntegrityError
from django.db.models import Model, Q, QuerySet
from djstripe import models as copies

from billing.events.scrubbing import owner_of, scrubbed
from billing.gateway import Event, Snapshot
from billing.gateway.payloads import id_of
from billing.models import ErasedOwner, EventReceipt
from billing.ops.db.compiled import Compiled, each

MODELS: dict[str, Any] = {
    "customer": copies.Customer,
    "payment_method": copies.PaymentMethod,
    "payment_intent": copies.PaymentIntent,
    "setup_intent": copies.SetupIntent,
    "checkout.session": copies.Session,
    "charge": copies.Charge,
    "refund": copies.Refund,
    "dispute": copies.Dispute,
}
# Events come in any order, so these parents get an empty row until their own data arrives.
PLACEHOLDERS = (copies.Customer, copies.PaymentMethod, copies.PaymentIntent, copies.SetupIntent)
VERSION = "nextbag_version"

FINAL = {
    "payment_intent": {"succeeded", "canceled"},
    "setup_intent": {"succeeded", "canceled"},
    "checkout.session": {"complete", "expired"},
    "refund": {"failed", "canceled"},
}
EARLY = {"pending", "requires_action", "needs_response", "warning_needs_response"}


_erased = Compiled(lambda names: ErasedOwner.objects.filter(name__in=each(names, "text")))


def store(snapshot: Snapshot, *, as_of: int) -> None:
    """Keep an object as it was at a Unix time, unless a later state of it is already kept."""
    model = MODELS.get(snapshot.get("object", ""))
    if model is None:
        return
    if _erased.first([owner_of(snapshot)]):
        snapshot = scrubbed(snapshot)
    version = _version(snapshot, as_of)
    columns = _columns(model, snapshot) | {"stripe_data": snapshot | {VERSION: version}}
    if _add(model, columns):
        return
    # In one statement, since another worker may be storing another state of it.
    stored = f"stripe_data__{VERSION}"
    older = Q(**{f"{stored}__lt": version}) | Q(**{f"{stored}__isnull": True})
    model.objects.filter(older, id=snapshot["id"]).update(**columns)


def _add(model: Any, columns: dict[str, Any]) -> bool:
    """Insert a row, outside any transaction. Returns False if its id was there already."""
    if _by_id(model).first(columns["id"]):
        return False
    try:
        model.objects.create(**columns)
    except IntegrityError:
        if _by_id(model).first(columns["id"]):
            return False
        raise
    return True


def load(kind: str, stripe_id: str) -> Snapshot | None:
    rows = MODELS[kind].objects.filter(id=stripe_id, **{f"stripe_data__{VERSION}__gt": 0})
    snapshot: Snapshot | None = rows.values_list("stripe_data", flat=True).first()
    return snapshot


def store_events(events: list[Event]) -> None:
    owners = [owner_of(event.snapshot["data"]["object"]) for event in events]
    erased = {row.name for row in _erased.all(owners)}
    snapshots = (
        scrubbed(event.snapshot) if owner in erased else event.snapshot
        for event, owner in zip(events, owners, strict=True)
    )
    rows = [
        copies.Event(
            **_columns(copies.Event, snapshot),
            stripe_data={key: value for key, value in snapshot.items() if key != "data"},
        )
        for snapshot in snapshots
    ]
    copies.Event.objects.bulk_create(rows, ignore_conflicts=True)


_event = Compiled(lambda stripe_id: copies.Event.objects.filter(id=stripe_id))


def load_event(stripe_id: str) -> Snapshot:
    event = _event.get(stripe_id)
    return dict(event.stripe_data, data=event.data)


def delete_events(stripe_ids: list[str]) -> None:
    copies.Event.objects.filter(id__in=stripe_ids).delete()


def owners_of(stripe_id: str) -> set[str]:
    """Find the owners of an event or a SetupIntent, which none of our own rows names."""
    owners = set(EventReceipt.objects.filter(stripe_id=stripe_id).values_list("owner", flat=True))
    return (owners | {owner_of(load("setup_intent", stripe_id) or {})}) - {"", stripe_id}


def _events_of(owners: set[str]) -> QuerySet[Any]:
    receipts = EventReceipt.objects.filter(owner__in=owners).values_list("stripe_id", flat=True)
    events: QuerySet[Any] = copies.Event.objects.filter(id__in=list(receipts))
    return events


def _made_by(session: Snapshot) -> Iterator[str]:
    """The intents of a Checkout that was never paid, which no event names once those are pruned."""
    for intent in filter(None, map(session.get, ("payment_intent", "setup_intent"))):
        yield intent if isinstance(intent, str) else intent["id"]


def owned_by(owners: set[str]) -> Iterator[QuerySet[Any]]:
    ids = owners | set(_events_of(owners).values_list("data__object__id", flat=True))
    sessions = MODELS["checkout.session"].objects.filter(id__in=ids)
    ids |= {owner for kept in sessions for owner in _made_by(kept.stripe_data)}
    for model in MODELS.values():
        links = {field.name for field in model._meta.concrete_fields if field.is_relation}
        theirs = Q(id__in=ids)
        for name in links & {"customer", "payment_intent"}:
            theirs |= Q(**{f"{name}__in": ids})
        yield model.objects.filter(theirs)


def erase(owners: set[str]) -> None:
    """Take the personal details out of these owners' objects and events, now and in future."""
    ErasedOwner.objects.bulk_create(
        [ErasedOwner(name=name) for name in owners], ignore_conflicts=True
    )
    for rows in owned_by(owners):
        for pk, kept in rows.values_list("pk", "stripe_data"):
            snapshot = scrubbed(kept)
            rows.filter(pk=pk).update(**_columns(rows.model, snapshot), stripe_data=snapshot)
    for event in _events_of(owners):
        copies.Event.objects.filter(pk=event.pk).update(data=scrubbed(event.data))


def delete(owners: set[str]) -> None:
    """Delete these owners' objects and events, which must have moved no money."""
    for rows in list(owned_by(owners)):
        rows.delete()
    _events_of(owners).delete()
    EventReceipt.objects.filter(owner__in=owners).delete()


def _version(snapshot: Snapshot, as_of: int) -> int:
    """Give a state of an object a number, by which later states sort after earlier ones.

    Final ones come last. Others go by time, and then by progress, since Stripe's times are whole
    seconds.
    """
    kind, status = snapshot["object"], snapshot.get("status")
    final = status in FINAL.get(kind, ()) or (kind == "payment_method" and not snapshot["customer"])
    progress = (
        (status not in EARLY)
        + bool(snapshot.get("balance_transaction"))
        + bool(snapshot.get("disputed"))
    )
    refunded = snapshot.get("amount_refunded") or 0
    return int(((final * 10**11 + as_of) * 10**11 + refunded) * 10 + progress + 1)


def _columns(model: type[Model], snapshot: Snapshot) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for field in model._meta.concrete_fields:
        value = snapshot.get(field.name)
        if value is None:
            if field.null and field.name in snapshot:
                columns[field.attname] = None
        elif field.is_relation:
            columns[field.attname] = _parent(field.related_model, id_of(value))
        elif hasattr(field, "stripe_to_db"):
            columns[field.name] = field.stripe_to_db(snapshot)
        else:
            columns[field.name] = value
    return columns


def _parent(model: Any, stripe_id: str) -> str | None:
    """The id to put in a foreign key, or None if its row is not kept."""
    if model in PLACEHOLDERS:
        _add(model, {"id": stripe_id, "stripe_data": {"id": stripe_id, VERSION: 0}})
        return stripe_id
    return stripe_id if model in MODELS.values() and _by_id(model).first(stripe_id) else None


@cache
def _by_id(model: Any) -> Compiled[Any]:
    return Compiled(lambda stripe_id: model.objects.filter(id=stripe_id).only("pk"))
