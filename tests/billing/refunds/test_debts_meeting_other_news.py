"""A debt is paid once, and in full, whatever else happens to its invoice meanwhile."""

import pytest

from billing import gateway
from billing.models import Dispute, Refund
from billing.refunds import debts
from tests.billing.refunds.test_money_owed import WHY, close, decide, dispute, fail
from tests.billing.refunds.test_refunds import refund, refunded_at_stripe, waiting
from tests.subscriptions.admin.browsing import act, as_role, said
from tests.subscriptions.staff.support.test_giving_back import replacements, ship_next


def in_the_dashboard(shop, amount):
    return shop.sandbox.refund(shop.sandbox.charges()[0]["id"], amount)


def test_a_dashboard_refund_that_overtakes_a_repayment_settles_the_debt(shop, owner_client):
    invoice = shop.invoices(shop.subscription()).get()
    fail(shop, refund(invoice, 500))
    act(owner_client, invoice, "repay", to="card", **WHY)

    in_the_dashboard(shop, 500)
    shop.catch_up()

    assert (refunded_at_stripe(shop), debts.owed(invoice)) == (500, 0)
    shop.assert_sound()


def test_a_refund_that_was_given_up_and_turns_up_is_not_repaid_too(shop, owner_client):
    invoice = shop.invoices(shop.subscription()).get()
    shop.sandbox.drop_request("refunds.create")
    made = refund(invoice, 500, cancel=True)
    shop.run("provider")
    shop.catch_up(hours=23)
    act(owner_client, made, "give-up", reason="Not in the dashboard")
    act(owner_client, invoice, "repay", to="card", **WHY)

    gateway.create_refund(made.params, made.key, lambda shop: True)  # the lost request arrives
    shop.catch_up()

    assert (refunded_at_stripe(shop), debts.owed(invoice)) == (500, 0)
    shop.assert_sound()


@pytest.mark.parametrize(("made_after_failure", "owed"), [(True, 0), (False, 500)])
def test_a_failure_that_is_heard_of_after_its_repayment_is_not_owed(
    shop, client, made_after_failure, owed
):
    invoice = shop.invoices(shop.subscription()).get()
    made = refund(invoice, 500)
    shop.catch_up()
    made.refresh_from_db()
    steps = [lambda: in_the_dashboard(shop, 500), lambda: shop.sandbox.fail_refund(made.stripe_id)]
    for step in reversed(steps) if made_after_failure else steps:
        shop.jump(minutes=1)
        step()

    creations = [event for event in shop.sandbox.events() if event["type"] == "refund.created"]
    shop.deliver(client, max(creations, key=lambda event: event["created"]))
    shop.run("provider")
    assert Refund.objects.filter(state="succeeded").count() == 2
    shop.catch_up()

    assert debts.owed(invoice) == owed
    shop.assert_sound()


@pytest.mark.parametrize(("amount", "owed"), [(2300, 900), (3200, 0)])
def test_a_dashboard_refund_pays_for_the_box_that_it_cancels_before_a_debt(
    shop, owner_client, amount, owed
):
    invoice = shop.invoices(shop.subscription(boxes=3)).get()
    fail(shop, refund(invoice, 900))
    in_the_dashboard(shop, amount)
    shop.catch_up()

    act(owner_client, Refund.objects.latest("id"), "rule", parcel="cancel", **WHY)

    assert (invoice.shipments.to_ship().count(), debts.owed(invoice)) == (2, owed)
    shop.assert_sound()


@pytest.mark.parametrize(("parcel", "state"), [("keep", "released"), ("cancel", "canceled")])
def test_a_dashboard_refund_that_fails_still_keeps_its_parcel_for_a_decision(
    shop, owner_client, parcel, state
):
    invoice = shop.invoices(shop.subscription()).get()
    in_the_dashboard(shop, 2300)
    shop.catch_up()
    failed = fail(shop, Refund.objects.get())
    act(owner_client, invoice, "repay", to="card", **WHY)

    shop.catch_up(days=3)

    assert (invoice.shipments.get().state, waiting("refunds_to_decide")) == ("held", 1)
    act(owner_client, failed, "rule", parcel=parcel, **WHY)
    shop.catch_up()
    assert (invoice.shipments.get().state, debts.owed(invoice)) == (state, 0)
    shop.assert_sound()


def test_a_refund_from_an_inquiry_that_fails_is_owed_once(shop, owner_client):
    invoice = shop.invoices(shop.subscription(boxes=3)).get()
    ship_next(shop)
    disputed = dispute(shop, inquiry=True)
    made = refund(invoice, 1000)
    decide(owner_client, disputed, "cancel")
    close(shop, disputed, "warning_closed")

    fail(shop, made)
    decide(owner_client, disputed, "keep")

    assert debts.owed(invoice) == 4600
    shop.assert_sound()


def test_a_debt_that_was_settled_by_other_means_still_counts_as_refunded(shop):
    shop.configure(refund_limit=3000)
    invoice, support = shop.invoices(shop.subscription()).get(), as_role("Support")
    parcel = ship_next(shop)
    fail(shop, refund(invoice, 2300))
    act(as_role("Finance"), invoice, "write-off", reason="Paid by bank transfer")

    assert "was refunded" in said(act(support, parcel, "reship", **WHY))
    again = act(support, invoice, "refund", amount="23", why="quality", parcel="keep", **WHY)
    assert "would make $46.00" in said(again)


def lost_duplicate(shop):
    """Charge the shop's one payment again, and lose a dispute of that second charge."""
    extra = shop.sandbox.plant_charge(2300, metadata=shop.sandbox.charges()[-1]["metadata"])
    shop.reconcile()
    shop.sandbox.open_dispute(extra["id"])
    shop.catch_up()
    disputed = Dispute.objects.get(attempt__surplus=True)
    close(shop, disputed, "lost")
    return disputed


def test_a_lost_dispute_of_a_duplicate_does_not_stop_a_reship(shop, owner_client):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    parcel = shop.shipments(subscription).last()
    shop.catch_up(days=7)
    act(owner_client, parcel, "ship")
    decide(owner_client, lost_duplicate(shop), "keep")

    act(owner_client, parcel, "reship", **WHY)
    shop.catch_up(days=5)

    assert replacements() == 1
    assert parcel.replacements.get().state == "released"


def test_a_verdict_on_a_duplicate_sends_nothing_whose_own_payment_is_disputed(shop, owner_client):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()
    own = shop.sandbox.charges()[-1]["id"]
    duplicate = lost_duplicate(shop)
    shop.sandbox.open_dispute(own)
    shop.catch_up()

    decide(owner_client, Dispute.objects.get(attempt__surplus=False), "keep")
    decide(owner_client, duplicate, "keep")
    shop.catch_up(days=7)

    assert shop.shipments(subscription).last().state == "held"


def test_a_box_canceled_over_a_duplicate_is_owed_for_with_no_false_verdict(shop, owner_client):
    subscription = shop.subscription(due=True)
    shop.run_until_idle()

    decide(owner_client, lost_duplicate(shop), "cancel")
    shop.run_until_idle()

    [told] = shop.mails(subscription, "owes you")
    assert "We owe you $23.00" in told.body and "left the money with us" not in told.body
