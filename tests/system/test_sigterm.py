"""Both servers finish the calls that they have sent before they stop."""

import json
import re

from django.db import transaction

from billing.models import Attempt, Checkout, Customer
from billing.ops.ids import new_id
from billing.payments import charging
from subscriptions.models import Subscription
from tests.racing import in_thread
from tests.subscriptions.portal.test_pay_link import emailed_link
from tests.system.servers import browser, sql, web
from tests.system.workers import worker
from tests.waiting import eventually

THREADS = 30


@transaction.atomic
def multiply(fields, item, *, times):
    """Customers with the same box and card: many times quicker than signing each one up."""
    for n in range(times):
        customer = Customer.objects.create(email=f"copy{n}@example.com")
        own = {"id": None, "public_id": new_id("subscription"), "customer_id": customer.pk}
        copy = Subscription.objects.create(**fields | own)
        copy.items.create(**item | {"public_id": new_id("item")})


def test_a_worker_records_the_charge_in_flight_and_does_not_wait_for_those_queued(
    shop, process_env, tmp_path
):
    first = shop.subscription(due=True)
    fields = Subscription.objects.values().get()
    gate = shop.sandbox.hold(on="confirm")
    renewals = Attempt.objects.filter(kind=Attempt.Kind.SCHEDULED)
    with worker(process_env | {"NEXTBAG_PROVIDER_TIMEOUT": "100"}, tmp_path) as child:
        gate.wait_for_arrival(60)
        creating = shop.sandbox.hold(on="create", times=None)
        multiply(fields, first.items.get().fields(), times=THREADS - 1)
        eventually(lambda: len(shop.sandbox.calls("create")) == THREADS)
        # Other hosts have booked the rate limit, so every other thread queues behind them.
        sql("UPDATE billing_ratebucket SET free_at = now() + '40 s'")
        creating.release()
        eventually(lambda: not renewals.filter(stripe_intent_id="").exists())

        child.process.terminate()
        eventually(lambda: "worker_stopping" in child.log.read_text())
        gate.release()

        assert child.process.wait(120) == 0

    last_words = json.loads(child.log.read_text().splitlines()[-1])
    assert (last_words["event"], last_words["calls_finished"]) == ("worker_stopped", True)
    assert shop.invoices(first).last().state == "paid"
    assert renewals.filter(state="paid").count() == len(shop.sandbox.calls("confirm")) == 1

    # The rest are there for the next worker.
    left = charging.RESOLVE.rows()
    assert left.count() == renewals.exclude(state="paid").count()
    sql("DELETE FROM billing_ratebucket")
    charging.carry_on((last := left.last()).pk)
    assert renewals.get(pk=last.pk).state == "paid"


def test_the_web_server_finishes_a_customers_call(shop, process_env, tmp_path):
    link = emailed_link(shop, shop.past_due())
    gate = shop.sandbox.hold(on="checkout.create")
    customer = browser()
    with web(process_env, tmp_path) as (child, url):
        link = link.replace("http://testserver", url)
        fields = re.findall(r'name="(\w+)" value="([^"]*)"', customer.get(link).text)
        reply = in_thread(lambda: customer.post(link, dict(fields), allow_redirects=False))
        gate.wait_for_arrival(60)

        child.process.terminate()
        eventually(lambda: "Handling signal: term" in child.log.read_text())
        gate.release()

        assert reply.result(60).headers["Location"] == Checkout.objects.latest("id").url
        assert child.process.wait(120) == 0
