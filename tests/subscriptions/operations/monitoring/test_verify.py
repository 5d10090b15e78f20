import json
import subprocess
import sys

import pytest

from config.db.schema import ROOT
from subscriptions.operations.monitoring.verify import verify
from subscriptions.sales import signups
from tests.factories import OrderFactory
from tests.shop import tamper


def broken_rules():
    return {violation.rule for violation in verify().violations}


def test_the_command_passes_on_a_sound_shop_and_fails_on_a_planted_charge(shop, process_env):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()

    def run():
        command = [sys.executable, ROOT / "manage.py", "verify", "--json"]
        done = subprocess.run(command, env=process_env, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)

    assert run() == (0, {"ok": True, "charges": 2, "violations": []})
    planted = shop.sandbox.plant_charge(2300, customer=subscription.card.stripe_customer_id)
    code, report = run()
    assert (code, report["ok"]) == (1, False)
    assert [found["subject"] for found in report["violations"]] == [planted["payment_intent"]]


def test_a_second_charge_for_a_period_is_named_as_such(shop):
    shop.subscription()
    shop.sandbox.plant_charge(2300, metadata=shop.sandbox.charges()[0]["metadata"])

    assert "a period is charged once" in broken_rules()


def test_other_business_in_the_same_account_is_no_violation(shop):
    shop.subscription()
    shop.sandbox.plant_charge(999)

    report = verify()

    assert (report.ok, report.charges) == (True, 1)


def test_payments_that_are_still_on_their_way_to_us_are_no_violation(shop):
    shop.subscription(due=True)
    shop.sandbox.drop_reply(after="confirm")
    shop.run("renewals")
    shop.sandbox.pay_checkout(signups.checkout_url(signups.freeze(OrderFactory(), key="k")))

    assert broken_rules() == set()


def test_a_provider_that_cannot_be_read_is_not_a_pass(shop):
    shop.sandbox.fail(status=503, times=None)

    assert broken_rules() == {"the provider can be read"}


TAMPERING = {
    "a charge is for its invoice's total": "UPDATE billing_invoice SET subtotal=1900, total=2400",
    "an invoice's item lines add up": "UPDATE billing_invoiceline SET quantity=2",
    "a shipment's invoice is paid": "UPDATE billing_invoice SET state='void'",
    "a ledger entry balances": "UPDATE billing_ledgerline SET amount=1 WHERE amount>0",
    "a paid invoice has a shipment": "DELETE FROM fulfillment_shipment",
    "deferred revenue equals what has not shipped": (
        "UPDATE fulfillment_shipment SET state='shipped'"
    ),
    "a released shipment passed the payment check, or the owner gave a reason": (
        "UPDATE fulfillment_shipment SET state='released', released_at=now()"
    ),
    "a payment recorded here succeeded at the provider": (
        "UPDATE billing_attempt SET stripe_intent_id='pi_made_up'"
    ),
    "a charge that succeeded is recorded as paid": "UPDATE billing_attempt SET state='abandoned'",
    "a past due subscription has a declined invoice": (
        "UPDATE subscriptions_subscription SET state='past_due'"
    ),
    "an open invoice is its subscription's only one": "UPDATE billing_invoice SET state='open'",
    "a subscription's period is that of its latest cycle": (
        "UPDATE subscriptions_subscription SET period=3"
    ),
}


@pytest.mark.parametrize("rule", TAMPERING)
def test_an_altered_row_is_found(shop, rule):
    shop.subscription()

    tamper(TAMPERING[rule])

    assert rule in broken_rules()
