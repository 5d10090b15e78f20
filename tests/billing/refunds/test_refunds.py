import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError

from billing.models import Refund
from billing.refunds import refunds
from fulfillment.parcels import refunding
from subscriptions.operations.monitoring.attention import concerns
from tests.factories import AddressFactory
from tests.racing import racing_for
from tests.shop import STAFF
from tests.subscriptions.admin.browsing import act, buttons, press, said, staff_client, text


def refund(invoice, amount, *, cancel=False, seen=None, **terms):
    return refunding.refund(
        invoice_id=invoice.pk,
        amount=amount,
        why="quality",
        cancel_parcels=cancel,
        refunds_seen=invoice.refunds.count() if seen is None else seen,
        actor=STAFF,
        reason="Stale beans",
        **terms,
    )


def refunded_at_stripe(shop):
    return sum(charge["amount_refunded"] for charge in shop.sandbox.charges())


def waiting(name):
    return next(concern.rows.count() for concern in concerns() if concern.name == name)


def test_parts_of_a_refund_return_the_whole_tax_and_a_canceled_parcel_earns_nothing(shop, books):
    taxed = AddressFactory(city="Nashville", region="TN", postcode="37203")
    subscription = shop.subscription(address=taxed)
    invoice = shop.invoices(subscription).get()

    parts = [refund(invoice, 818), refund(invoice, 818), refund(invoice, 819, cancel=True)]
    shop.catch_up()

    assert [part.tax for part in parts] == [52, 51, 52]
    assert (refunded_at_stripe(shop), books()) == (2455, {})
    assert shop.shipments(subscription).get().refund == parts[2]
    assert shop.outlook(subscription).paid_boxes == []
    assert len(shop.mails(subscription, "refund")) == 3
    shop.assert_sound()


def test_a_parcel_that_still_goes_is_released_despite_its_refund(shop):
    subscription = shop.subscription()
    refund(shop.invoices(subscription).get(), 500)

    shop.catch_up(days=3)

    assert shop.shipments(subscription).get().state == "released"
    assert Refund.objects.get().state == "succeeded"


def test_two_staff_at_once_cannot_refund_more_than_was_paid(shop):
    invoice = shop.invoices(shop.subscription()).get()

    def try_to_refund(seen):
        try:
            return bool(refund(invoice, 1500, seen=seen))
        except (refunds.RefundError, ValidationError):
            return False

    assert (
        sum(
            racing_for(
                invoice.customer, *[lambda seen=seen: try_to_refund(seen) for seen in (0, 0, 1)]
            )
        )
        == 1
    )
    with pytest.raises(ValidationError, match=r"at most \$8\.00"):
        refund(invoice, 801, as_credit=True)
    with pytest.raises(IntegrityError, match="exceed"):
        Refund.objects.create(invoice=invoice, attempt=invoice.attempts.get(), amount=801, tax=0)


@pytest.mark.parametrize("fault", ["drop_reply", "drop_request", "after_effect"])
def test_a_refund_with_no_answer_is_made_once(shop, books, fault):
    invoice = shop.invoices(shop.subscription()).get()
    if fault == "after_effect":
        shop.sandbox.fail("refunds.create", after_effect=True)
    else:
        getattr(shop.sandbox, fault)("refunds.create")

    refund(invoice, 500)
    shop.catch_up()

    assert (refunded_at_stripe(shop), books()["stripe_balance"]) == (500, 1800)
    assert Refund.objects.get().origin == "staff"


def test_a_refund_is_not_sent_after_23_hours_and_its_amount_stays_reserved(shop, owner_client):
    invoice = shop.invoices(shop.subscription()).get()
    shop.sandbox.drop_request("refunds.create")
    made = refund(invoice, 2300)
    shop.run("provider")

    shop.catch_up(hours=23)

    assert (len(shop.sandbox.calls("refunds.create")), waiting("refunds_to_decide")) == (1, 1)
    assert refunds.refundable(invoice, None) == 0
    act(owner_client, made, "give-up", reason="Not in the dashboard")
    assert refunds.refundable(invoice, None) == 2300


def test_a_refund_that_fails_later_is_reversed_once_in_any_order(shop, books, client):
    invoice = shop.invoices(shop.subscription()).get()
    before = books()
    refund(invoice, 500)
    shop.run("provider")

    shop.sandbox.fail_refund(Refund.objects.get().stripe_id)
    for event in reversed(shop.sandbox.events()):
        shop.deliver(client, event)
    shop.catch_up()

    owed = {"refunds": 500, "refunds_owed": -500}
    assert (Refund.objects.get().state, books()) == ("failed", before | owed)
    assert (waiting("refunds_owed"), refunds.refundable(invoice, None)) == (1, 2300)
    shop.assert_sound()


@pytest.mark.parametrize(("parcel", "state"), [("keep", "released"), ("cancel", "canceled")])
def test_a_dashboard_refund_pulls_a_released_parcel_back_until_staff_decide(
    shop, owner_client, parcel, state
):
    box = shop.shipments(shop.subscription())
    shop.catch_up(days=3)

    shop.sandbox.refund(shop.sandbox.charges()[0]["id"], 700)
    shop.catch_up()

    assert (box.get().state, box.get().problem) == ("held", "refunded")
    act(owner_client, Refund.objects.get(amount=700), "rule", parcel=parcel, reason="Asked them")
    shop.catch_up()
    assert (box.get().state, waiting("refunds_to_decide")) == (state, 0)
    shop.assert_sound()


def test_staff_refund_from_the_invoice_and_the_customer_sees_a_credit_note(
    shop, owner_client, client
):
    subscription = shop.subscription()
    invoice = shop.invoices(subscription).get()
    button = buttons(owner_client, invoice)["refund"]
    typed = {"why": "delivery", "parcel": "keep", "reason": "Dented"}

    assert "decimal" in text(press(owner_client, button, amount="5.001", **typed))
    assert staff_client("_invoice$").post(button[0], button[1] | typed).status_code == 403
    assert "$5.00 will be sent" in said(press(owner_client, button, amount="$5", **typed))
    assert "another refund" in said(press(owner_client, button, amount="$5", **typed))
    shop.catch_up()

    page = shop.sign_in(client, subscription).get(f"/account/invoices/{invoice.public_id}/")
    assert f"Credit note {Refund.objects.get()}" in text(page)
    assert refunded_at_stripe(shop) == 500


def test_a_queued_refund_is_not_sent_beyond_what_was_paid(shop):
    invoice = shop.invoices(shop.subscription()).get()
    refund(invoice, 1300, as_credit=True)
    shop.sandbox.refund(shop.sandbox.charges()[0]["id"], 1000)
    refund(invoice, 1000)
    shop.catch_up()
    assert refunded_at_stripe(shop) + 1300 <= 2300


def test_credit_and_a_dashboard_refund_beyond_the_payment_are_shown_to_staff(shop):
    subscription = shop.subscription()
    refund(shop.invoices(subscription).get(), 2300, as_credit=True, cancel=True)
    shop.sandbox.refund(shop.sandbox.charges()[0]["id"])
    shop.catch_up()
    assert waiting("refunds_to_decide") == 1
