"""Listing what a shop has at the provider, to mend a database that has forgotten some of it."""

from dataclasses import replace
from datetime import datetime

from billing.gateway.calls.client import call
from billing.gateway.payloads import card_from, id_of, outcome_from
from billing.gateway.records import batch_of, list_params
from billing.gateway.values import Batch, IntentRecord, OpenCheckout, Snapshot, Unknown


def list_open_checkouts(*, after: str = "") -> Batch[OpenCheckout] | Unknown:
    params = list_params(after, status="open")
    reply = call("checkout.list", lambda api: api.v1.checkout.sessions.list(params))
    return batch_of(
        reply, lambda row: OpenCheckout(row["id"], row["created"], row.get("metadata") or {})
    )


def list_intents(*, since: datetime, after: str = "") -> Batch[IntentRecord] | Unknown:
    """List the intents made since a time, in any state, newest first."""
    params = list_params(
        after,
        created={"gte": max(int(since.timestamp()), 0)},
        expand=["data.latest_charge", "data.payment_method"],
    )
    reply = call("intent.list", lambda api: api.v1.payment_intents.list(params))
    return batch_of(reply, _record)


def _record(intent: Snapshot) -> IntentRecord:
    method = intent.get("payment_method")
    card = card_from(method) if method else None
    return IntentRecord(
        id=intent["id"],
        created=intent["created"],
        metadata=intent.get("metadata") or {},
        outcome=outcome_from(intent),
        card=card and replace(card, customer_id=id_of(intent.get("customer"))),
        refunded=(intent.get("latest_charge") or {}).get("amount_refunded", 0),
    )
