from datetime import date, time

import pytest

from billing.models import Dispute
from fulfillment.models import Holiday, Shipment
from fulfillment.parcels import progress, release
from subscriptions import changes
from subscriptions.lifecycle import dispute_holds
from subscriptions.operations.monitoring.status import status
from tests.factories import AddressFactory
from tests.racing import racing_for
from tests.shop import STAFF, tamper

SUNDAY = date(2027, 1, 17)
NASHVILLE = AddressFactory(city="Nashville", region="TN", postcode="37203")


def pass_cutoff(shop):
    shop.jump_to(SUNDAY, time(17))
    shop.run_until_idle()


def test_a_box_is_held_until_the_cutoff_and_then_read_back_in_pages(shop):
    for _ in range(5):
        shop.subscription()
    shop.jump_to(SUNDAY, time(16, 58))
    shop.run_until_idle()
    assert set(Shipment.objects.values_list("state", flat=True)) == {"held"}

    pass_cutoff(shop)

    assert set(Shipment.objects.values_list("state", flat=True)) == {"released"}
    assert (len(shop.sandbox.calls("list")), len(shop.sandbox.calls("retrieve"))) == (1, 0)


def test_a_box_paid_after_the_cutoff_joins_the_next_roast_day(shop):
    shop.jump_to(SUNDAY, time(17))

    assert shop.shipments(shop.subscription()).get().roast_day.on == date(2027, 1, 21)


TROUBLE = {
    "refunded": lambda shop, charge: shop.sandbox.refund(charge["id"], 100),
    "disputed": lambda shop, charge: shop.sandbox.open_dispute(charge["id"]),
    "mismatch": lambda shop, charge: tamper("UPDATE billing_invoice SET currency='EUR'"),
    "not_paid": lambda shop, charge: tamper("UPDATE billing_attempt SET stripe_intent_id='pi_x'"),
}


@pytest.mark.parametrize("problem", TROUBLE)
def test_a_box_whose_payment_is_in_question_is_kept_back_and_cannot_ship(shop, problem):
    subscription = shop.subscription()
    TROUBLE[problem](shop, shop.sandbox.charges()[0])

    pass_cutoff(shop)

    shipment = shop.shipments(subscription).get()
    assert (shipment.state, shipment.problem) == ("held", problem)
    assert "shipments_kept_back" in [alert.name for alert in status().alerts]
    with pytest.raises(progress.WrongStateError):
        progress.mark_shipped(shipment_id=shipment.pk, actor=STAFF)


@pytest.mark.parametrize("verdict", ["won", "lost"])
def test_a_closed_dispute_releases_the_box_only_once_staff_say_that_it_still_goes(shop, verdict):
    subscription = shop.subscription()
    dispute = shop.sandbox.open_dispute(shop.sandbox.charges()[0]["id"])
    pass_cutoff(shop)

    shop.sandbox.close_dispute(dispute["id"], verdict)
    shop.catch_up()
    assert shop.shipments(subscription).get().state == "held"
    terms = {"end": False, "cancel_parcels": False, "actor": STAFF, "reason": "Sample reason"}
    dispute_holds.decide(dispute_id=Dispute.objects.get().pk, **terms)
    shop.run_until_idle()

    assert shop.shipments(subscription).get().state == "released"


def test_boxes_wait_while_the_provider_cannot_be_read_unless_the_owner_gives_a_reason(shop):
    urgent, patient = (shop.shipments(shop.subscription()).get() for _ in range(2))
    shop.sandbox.fail(on="list", status=503, times=None)
    shop.jump_to(SUNDAY, time(17))
    shop.run("provider")
    shop.run("calendar")
    assert not Shipment.objects.exclude(state="held").exists()
    assert [alert.name for alert in status().alerts] == ["release_waiting"]

    assert release.release_anyway(shipment_id=urgent.pk, actor=STAFF, reason="Seen in Stripe")
    shop.sandbox.clear_faults()
    shop.run_until_idle()

    patient.refresh_from_db()
    assert patient.state == "released"
    assert status().alerts == []
    shop.assert_sound()


def test_shipping_earns_the_revenue_once(shop):
    shipment = shop.shipments(shop.subscription(address=NASHVILLE)).get()
    pass_cutoff(shop)

    done = racing_for(
        shipment.customer,
        *[lambda: progress.mark_shipped(shipment_id=shipment.pk, actor=STAFF)] * 2,
    )

    assert sorted(done) == [False, True]
    lines = shipment.invoice.ledger_entries.get(kind="shipment").lines
    assert dict(lines.values_list("account", "amount")) == {
        "deferred_revenue": 2300,
        "sales": -1800,
        "shipping": -500,
    }
    shop.assert_sound()


@pytest.mark.parametrize(("at", "city"), [(time(16, 58), "Nashville"), (time(17), "Brooklyn")])
def test_a_new_address_moves_the_paid_box_until_the_cutoff_and_later_invoices(shop, at, city):
    subscription = shop.subscription(cadence="1 week")
    shop.jump_to(SUNDAY, at)

    shop.change(subscription, changes.ChangeAddress(address=NASHVILLE))
    shop.live(5)

    assert [s.city for s in shop.shipments(subscription)] == [city, "Nashville"]
    assert [i.city for i in shop.invoices(subscription)] == ["Brooklyn", "Nashville"]
    assert shop.charged(subscription) == [2300, 2455]


def test_a_new_holiday_moves_waiting_boxes_to_the_next_roast_day(shop):
    subscription = shop.subscription()
    Holiday.objects.create(on=date(2027, 1, 18))

    shop.run_until_idle()

    assert shop.shipments(subscription).get().roast_day.on == date(2027, 1, 21)
