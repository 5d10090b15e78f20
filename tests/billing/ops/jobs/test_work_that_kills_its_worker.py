"""A worker that is killed has claimed its rows, and never writes to them again."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from billing.models import EventReceipt, SweepCursor
from billing.ops.jobs import leases
from billing.ops.messages import outbox
from billing.ops.models import AuditEntry, Leased, OutboxMessage, Shop
from billing.payments import collection
from billing.safeguards import may_bill, sweep
from config import jobs
from subscriptions.admin.operations import set_aside
from subscriptions.imports import uploads
from subscriptions.lifecycle import holds, renewals
from subscriptions.models import Import, Subscription
from tests.fulfillment.shipping.test_labels import as_csv
from tests.shop import STAFF
from tests.subscriptions.imports import files


class Killed(BaseException):
    pass


def let_real_time_pass(seconds):
    for model in apps.get_models():
        if issubclass(model, Leased):
            names = {"leased_until", "claimed_until"} & {f.name for f in model._meta.fields}
            model.objects.update(**{name: F(name) - timedelta(seconds=seconds) for name in names})


def workers_killed_by(chore, work=lambda pk: None):
    """How many take the chore's row up, of 12 that come a day apart."""
    killed = 0
    for _ in range(12):
        for pk in leases.claim(chore.rows(), 1):
            killed += 1
            with suppress(Killed):
                work(pk)
        let_real_time_pass(86_400)
    return killed


def queue(*names):
    for name in names:
        outbox.add("sample", about=name)
    return list(OutboxMessage.objects.order_by("id"))


def test_an_upload_that_kills_its_worker_is_set_aside_until_staff_hand_it_back(shop, owner_client):
    upload = Import.objects.create(name="list.csv", file=as_csv(files.table({})))

    def die_at_the_catalog(execute, sql, *rest):
        if "subscriptions_variant" in sql:
            raise Killed
        return execute(sql, *rest)

    with connection.execute_wrapper(die_at_the_catalog):
        assert workers_killed_by(uploads.WORK_ON, uploads.take_turn) == 5

    assert "5 times in a row" in owner_client.get("/admin/operations/").text
    owner_client.post("/admin/operations/retry/import/")
    shop.run_until_idle()
    upload.refresh_from_db()
    assert (upload.state, upload.report["fault_count"]) == (Import.State.CHECKED, 0)


def test_a_renewal_that_kills_its_worker_is_held_and_renews_once_handed_back(shop):
    subscription = shop.subscription(due=True)

    assert workers_killed_by(renewals.RENEW) == 5

    subscription.refresh_from_db()
    assert subscription.hold == Subscription.Hold.ERROR
    assert AuditEntry.objects.filter(subject=subscription.public_id, action="held").exists()
    holds.lift(subscription_id=subscription.pk, actor=STAFF)
    shop.run_until_idle()
    assert Subscription.objects.get().period == subscription.period + 1
    shop.assert_sound()


def test_an_invoice_that_kills_its_worker_is_left_alone_by_each_of_its_chores(shop):
    shop.past_due()
    shop.jump(days=5)
    shop.run("provider")
    assert collection.COUNT_GRACE.rows().exists()

    assert workers_killed_by(collection.COLLECT) == 5
    assert workers_killed_by(collection.COUNT_GRACE) == 0


def test_every_chore_counts_its_claims_and_has_a_pile_where_staff_see_it_stopped(shop):
    chores = [chore for job in (*jobs.JOBS.values(), jobs.ALERTS) for chore in job.chores]

    shown = {pile.rows.model for pile in set_aside.piles()}

    assert {chore.rows().model for chore in chores} <= shown


def test_the_sweep_is_slowed_and_never_stopped(shop, settings):
    shop.run_until_idle()
    SweepCursor.objects.update(caught_up_at=None)

    assert workers_killed_by(sweep.SWEEP) == 12

    assert leases.slowed(SweepCursor).count() == 1
    assert leases.claim(sweep.SWEEP.rows(), 1)
    let_real_time_pass(settings.LEASE_SECONDS * 10)
    assert not leases.claim(sweep.SWEEP.rows(), 1)
    let_real_time_pass(86_400)
    shop.run_until_idle()
    assert not leases.slowed(SweepCursor).exists()


def test_rows_that_were_in_flight_beside_it_get_through(shop):
    leases.random.seed(1)
    deadly, *others = queue("deadly", *map(str, range(30)))

    for _ in range(150):
        claimed = leases.claim(outbox.DELIVER.rows(), 100)
        if deadly.pk not in claimed:
            OutboxMessage.objects.filter(pk__in=claimed).update(state="sent")
        OutboxMessage.objects.update(
            leased_until=F("leased_until") - timedelta(seconds=15),
            claimed_until=F("claimed_until") - timedelta(seconds=15),
        )

    assert list(OutboxMessage.objects.exclude(set_aside_at=None)) == [deadly]
    assert OutboxMessage.objects.filter(state="sent").count() == len(others)


@pytest.mark.parametrize("give_back", [leases.give_up, lambda row: leases.fail(row, "Refused")])
def test_only_claims_in_a_row_count(shop, give_back):
    (message,) = queue("one")

    for n in range(20):
        assert leases.claim(outbox.DELIVER.rows(), 1) == [message.pk]
        if n % 4 == 0:
            give_back(message)
        let_real_time_pass(86_400)


def test_a_renewal_that_meets_a_database_fault_is_not_taken_for_a_killer(shop):
    subscription = shop.subscription(due=True)

    assert workers_killed_by(renewals.RENEW, lambda pk: leases.fail(subscription, "Timeout")) == 12


def test_a_claim_is_no_failure(shop):
    """A new dispute stops renewals until it has had its try."""
    shop.run_until_idle()
    assert may_bill.is_clear(Shop.load())
    EventReceipt.objects.create(stripe_id="evt_sample", type="charge.dispute.created", urgent=True)

    for _ in range(2):
        assert leases.claim(EventReceipt.objects.filter(processed_at=None), 1)
        assert not may_bill.is_clear(Shop.load())
        let_real_time_pass(86_400)


def test_counting_costs_no_statement(shop):
    queue("a", "b", "c")
    rows = outbox.DELIVER.rows()

    with CaptureQueriesContext(connection) as queries:
        assert len(leases.claim(rows, 10)) == 3

    assert [query["sql"].split()[0] for query in queries] == ["BEGIN", "SELECT", "UPDATE", "COMMIT"]
