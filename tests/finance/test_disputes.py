import pytest

from billing.models import Dispute
from billing.ops.admin.columns import page_url
from billing.refunds import RefundError
from tests.admin.browsing import act, text
from tests.finance.test_refunds import refund
from tests.shop import GOOD


def dispute(shop):
    opened = shop.sandbox.open_dispute(shop.sandbox.charges()[0]["id"])
    shop.catch_up()
    return Dispute.objects.get(stripe_id=opened["id"])


def test_a_dispute_holds_renewals_and_parcels_until_staff_decide(shop, owner_client, books):
    subscription = shop.subscription(cadence="1 week")
    box = shop.shipments(subscription)
    shop.run_until_idle()
    shop.catch_up(days=3)
    opened = dispute(shop)

    shop.catch_up(days=5)
    assert (box.get().problem, shop.charged(subscription)) == ("disputed", [2300])
    assert books() == {
        "stripe_balance": -1500,
        "disputes": 2300,
        "fees": 1500,
        "deferred_revenue": -2300,
    }
    with pytest.raises(RefundError):
        refund(opened.invoice, 100)
    evidence = text(owner_client.get(page_url(opened)))
    assert shop.settings.terms in evidence and "Email: Your receipt" in evidence
    assert "27 Jan 2027" in evidence and "http://testserver/account" not in evidence

    act(owner_client, opened, "decide", renewals="go_on", parcel="keep", reason="A mistake")
    shop.catch_up()
    assert box.get().state == "held"
    for verdict in ("lost", "won"):
        shop.sandbox.close_dispute(opened.stripe_id, verdict)
        shop.catch_up()
    assert (box.get().state, books()["stripe_balance"]) == ("released", 800)
    shop.catch_up(days=6)
    assert shop.charged(subscription) == [2300, 2300]
    shop.assert_sound()


def test_a_dispute_that_closes_on_an_ended_subscription_leaves_it_ended(shop, owner_client, books):
    subscription = shop.subscription()
    opened = dispute(shop)

    act(owner_client, opened, "decide", renewals="end", parcel="cancel", reason="Fraud")
    shop.sandbox.close_dispute(opened.stripe_id, "lost")
    shop.catch_up()

    subscription.refresh_from_db()
    assert (subscription.state, shop.shipments(subscription).get().state) == ("expired", "canceled")
    assert books() == {"stripe_balance": -1500, "fees": 1500}
    shop.assert_sound()


def test_a_dispute_stops_the_retries_of_another_invoice_and_keeps_its_grace(shop, owner_client):
    subscription = shop.past_due()
    shop.set_card(subscription, GOOD)
    opened = dispute(shop)

    shop.catch_up(days=20)
    assert shop.charged(subscription) == [2300]
    act(owner_client, opened, "decide", renewals="go_on", parcel="keep", reason="A mistake")
    shop.catch_up()

    assert shop.charged(subscription) == [2300, 2300]
