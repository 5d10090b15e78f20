"""Reads the day's records from the sandbox, the mailbox and Nextbag's books."""

import re
from collections import Counter
from datetime import date, timedelta

from django.conf import settings
from django.db import connection

from billing.models import Attempt, EventReceipt
from billing.ops.models import RequestKey, Shop
from config.demo import mail
from config.demo.gameday.cast import Subscriber
from config.demo.gameday.records import Parcel, Payment, Records, Standing
from config.demo.gameday.scenarios import Stage
from config.demo.gameday.traffic import Traffic
from fulfillment.models import Shipment
from subscriptions.models import Item
from subscriptions.operations.monitoring.verify import verify


def gather(stage: Stage, traffic: Traffic, due: list[Subscriber], *, alerts: list[str]) -> Records:
    sandbox, renews_on = stage.sandbox, traffic.renews_on
    midnight = Shop.load().start_of(renews_on)
    events = [event for event in sandbox.events() if event["created"] >= midnight.timestamp()]
    refusals = (e for e in events if e["type"] == "payment_intent.payment_failed")
    checkouts = {e["id"]: e for e in events if e["type"] == "checkout.session.completed"}
    swept = EventReceipt.objects.filter(source="sweep", stripe_id__in=[e["id"] for e in events])
    paid = list(Attempt.objects.filter(state="paid").select_related("invoice"))
    intents = {attempt.invoice_id: attempt.stripe_intent_id for attempt in paid}
    receipts = _receipts()
    return Records(
        renewal_date=renews_on,
        due=[subscriber.id for subscriber in due],
        idle=(stage.idle_at, stage.morning_at),
        fault_on_at=stage.on_at,
        fault_off_at=stage.off_at,
        cleared_at=stage.cleared_at,
        timeout=settings.PROVIDER_TIMEOUT,
        charges=sandbox.charges(),
        declined={event["data"]["object"]["metadata"]["subscription"] for event in refusals},
        duplicate_holds=sandbox.duplicate_holds(),
        calls=sandbox.calls(),
        paid_checkouts=[event["data"]["object"]["payment_intent"] for event in checkouts.values()],
        answers=traffic.answers,
        writes=traffic.writes,
        purchases=traffic.purchases,
        urgent_alerts=stage.pager.received,
        payments=[
            Payment(each.stripe_intent_id, each.invoice.total, receipts[each.invoice.public_id])
            for each in paid
        ],
        parcels=[
            Parcel(
                box.number, intents.get(box.invoice_id, ""), box.invoice.total, box.state != "held"
            )
            for box in Shipment.objects.select_related("invoice")
        ],
        standings=_standings(renews_on),
        request_keys=set(RequestKey.objects.values_list("key", flat=True)),
        events_by_sweep=swept.count(),
        unreported_checkouts=swept.filter(stripe_id__in=checkouts).count(),
        database_up_at=_database_up_at(),
        violations=[f"{found.rule} ({found.subject})" for found in verify().violations],
        alerts=alerts,
    )


def _receipts() -> Counter[str]:
    """How many receipts are in the mailbox for each invoice. Each links to its own."""
    texts = (mail.read(key).get_body(["plain"]) for key in mail.keys(recipient="@example.com"))
    pattern = re.compile(r"/account/invoices/([\w-]+)/")
    return Counter(found for text in texts if text for found in pattern.findall(text.get_content()))


def _standings(renews_on: date) -> dict[str, Standing]:
    return {
        item.subscription.public_id: Standing(
            address=item.subscription.address.address1,
            grind=str(item.grind),
            state=item.subscription.state,
            skips_next=renews_on + timedelta(weeks=1) in item.subscription.skipped_on,
        )
        for item in Item.objects.select_related("subscription", "grind")
    }


def _database_up_at() -> float:
    with connection.cursor() as cursor:
        cursor.execute("SELECT extract(epoch FROM pg_postmaster_start_time())")
        return float(cursor.fetchone()[0])
