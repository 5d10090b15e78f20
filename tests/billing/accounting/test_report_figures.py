"""Figures that must leave something out to be true."""

from decimal import Decimal

import pytest
from django.urls import reverse

from billing.models import Dispute
from subscriptions.lifecycle import ending
from tests.billing.accounting.test_quarter import QUARTER, column, report, sheet
from tests.factories import SubscriptionFactory
from tests.shop import STAFF
from tests.subscriptions.admin.browsing import act
from tests.subscriptions.operations.monitoring.test_verify import broken_rules

WHY = {"reason": "Sample reason"}


def end(subscription):
    ending.end_now(subscription_id=subscription.pk, actor=STAFF, note="")


def test_the_churn_rate_counts_only_those_who_began_the_month(shop, owner_client):
    stays = SubscriptionFactory()
    shop.jump(days=20)
    end(SubscriptionFactory())

    february = report(owner_client, "churn", "Month")["Feb 2027"]
    assert (february["Chose to leave"], february["Chose to leave, %"]) == ("1", "0.0")

    end(stays)
    february = report(owner_client, "churn", "Month")["Feb 2027"]
    assert (february["Chose to leave"], february["Chose to leave, %"]) == ("2", "100.0")


@pytest.mark.parametrize(
    ("how", "movement"),
    [
        ("end", "Disputed a payment"),
        ("undecided", "Disputed a payment"),
        ("go_on", "Chose to leave"),
    ],
)
def test_a_chargeback_is_not_called_a_choice_to_leave(shop, owner_client, how, movement):
    subscription = SubscriptionFactory()
    shop.sandbox.open_dispute(shop.sandbox.charges()[0]["id"])
    shop.catch_up(days=20)
    if how != "undecided":
        act(owner_client, Dispute.objects.get(), "decide", renewals=how, parcel="cancel", **WHY)
    end(subscription)

    churn = report(owner_client, "churn", "Month")
    assert bool(column(churn, "Chose to leave")) == (movement == "Chose to leave")
    assert column(churn, f"{movement}, %") == {"Feb 2027": "100.0"}
    revenue = report(owner_client, "recurring-revenue", "Month")
    assert column(revenue, movement) == {"Feb 2027": "-23.00"}
    query = QUARTER | {"figure": movement, "key": "2027-02-01", "currency": "USD", "csv": ""}
    [row] = sheet(owner_client.get(reverse("finance-rows", args=["churn"]), query))
    assert row["Change"] == movement


def test_payout_contents_add_up_to_what_reached_the_bank(shop, owner_client, books):
    SubscriptionFactory()
    shop.catch_up(days=5)
    shop.sandbox.fail_payout(shop.sandbox.payouts()[0]["id"])
    shop.catch_up(days=1)
    shop.catch_up(days=5)
    assert shop.reconcile() == []

    payouts = report(owner_client, "payouts", "Status")

    assert set(payouts) == {"Failed", "Paid"}
    assert 100 * sum(Decimal(row["Net"]) for row in payouts.values()) == books()["bank"]
    assert Decimal(payouts["Failed"]["Came back"]) == -Decimal(payouts["Paid"]["Sent again"])


def test_verify_passes_once_a_duplicate_has_been_refunded(shop, owner_client):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    shop.sandbox.plant_charge(2300, metadata=shop.sandbox.charges()[-1]["metadata"])
    assert shop.reconcile() == ["duplicate"]
    assert "a period is charged once" in broken_rules()

    act(owner_client, shop.invoices(subscription).last(), "return-surplus", **WHY)
    shop.catch_up()

    assert not broken_rules()


def test_verify_passes_once_a_charge_that_was_never_recorded_has_been_refunded(shop):
    subscription = shop.subscription()
    extra = shop.sandbox.plant_charge(2300, customer=subscription.card.stripe_customer_id)
    shop.sandbox.refund(extra["id"], 2299)
    assert broken_rules()

    shop.sandbox.refund(extra["id"], 1)

    assert not broken_rules()
