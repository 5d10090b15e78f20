"""A renewal that would share a postponed parcel's roast day stays out, however late it runs."""

from datetime import date

from fulfillment.models import Shipment
from fulfillment.parcels import amending
from fulfillment.roasting import roast_days
from tests.shop import STAFF


def test_an_outage_does_not_bring_back_a_renewal_that_a_postponed_parcel_displaced(shop):
    subscription = shop.subscription(cadence="1 week")
    shop.jump_to(date(2027, 1, 21))
    shop.run_until_idle()
    parcel = shop.shipments(subscription).get()
    later = roast_days.day_after(shop.settings, parcel.roast_day)
    days = {"day_id": parcel.roast_day_id, "to_id": later.pk}
    assert amending.postpone(shipment_id=parcel.pk, **days, actor=STAFF, reason="Short roast")
    assert (later.on, shop.outlook(subscription).next_dates[0]) == (
        date(2027, 1, 25),
        date(2027, 1, 29),
    )

    shop.jump_to(date(2027, 1, 25))
    shop.run_until_idle()

    assert shop.charged(subscription) == [2300]


def test_a_parcel_that_is_kept_back_is_given_no_new_roast_day_by_email(shop):
    subscription = shop.subscription()
    parcel = shop.shipments(subscription).get()
    shop.run_until_idle()
    sent = len(shop.mails(subscription))
    later = roast_days.day_after(shop.settings, parcel.roast_day)

    days = {"day_id": parcel.roast_day_id, "to_id": later.pk}
    assert amending.postpone(shipment_id=parcel.pk, **days, actor=STAFF, reason="Short roast")
    Shipment.objects.update(problem="refunded")
    shop.run_until_idle()

    assert len(shop.mails(subscription)) == sent
