"""What support may give back for one invoice, in money and in coffee."""

import pytest

from billing.ops.admin.columns import page_url
from fulfillment.models import Shipment
from fulfillment.parcels import progress
from tests.billing.invoicing.test_credit import give
from tests.billing.refunds.test_refunds import refund
from tests.factories import AddressFactory, InvoiceFactory, SubscriptionFactory
from tests.shop import STAFF
from tests.subscriptions.admin.browsing import act, as_role, buttons, said, text
from tests.subscriptions.imports import files

WHY = {"reason": "They asked"}
REFUND = {"why": "quality", "parcel": "keep", **WHY}
NASHVILLE = {"city": "Nashville", "region": "TN", "postcode": "37203"}


def ship_next(shop):
    shop.catch_up(days=4)
    parcel = Shipment.objects.get(state="released")
    progress.mark_shipped(shipment_id=parcel.pk, actor=STAFF)
    return parcel


def replacements():
    return Shipment.objects.exclude(replaces=None).count()


@pytest.mark.parametrize(("limit", "sent"), [(2454, 0), (2455, 1)])
def test_a_reship_counts_against_the_limit_with_its_tax(shop, limit, sent):
    shop.configure(refund_limit=limit)
    SubscriptionFactory(address=AddressFactory(**NASHVILLE))

    answer = act(as_role("Support"), ship_next(shop), "reship", **WHY)

    assert replacements() == sent
    assert sent or "would make $24.55. Ask finance or an owner" in said(answer)


def test_replacements_of_replacements_add_up_and_count_against_later_refunds(shop):
    SubscriptionFactory()
    support = as_role("Support")
    for _ in range(3):
        answer = act(support, parcel := ship_next(shop), "reship", **WHY)

    assert (replacements(), "would make $69.00" in said(answer)) == (2, True)
    assert "Ask finance" in said(act(support, parcel.invoice, "refund", amount="4.01", **REFUND))
    assert "will be sent" in said(act(support, parcel.invoice, "refund", amount="4", **REFUND))


@pytest.mark.parametrize(("amount", "role"), [(2300, "Finance"), (1200, "Owner")])
def test_a_refunded_box_needs_finance_or_an_owner(shop, amount, role):
    SubscriptionFactory()
    parcel = ship_next(shop)
    refund(parcel.invoice, amount)

    assert "was refunded" in said(act(as_role("Support"), parcel, "reship", **WHY))
    assert replacements() == 0
    act(as_role(role), parcel, "reship", **WHY)
    assert replacements() == 1


@pytest.mark.parametrize(("limit", "sent"), [(2799, 0), (2800, 1)])
def test_a_small_refund_only_counts_against_a_later_reship(shop, limit, sent):
    shop.configure(refund_limit=limit)
    SubscriptionFactory()
    parcel = ship_next(shop)
    refund(parcel.invoice, 500)

    act(as_role("Support"), parcel, "reship", **WHY)

    assert replacements() == sent


def test_a_refund_of_a_terms_other_boxes_leaves_this_one_unrefunded(shop, owner_client):
    shop.configure(refund_limit=10_000)
    subscription = SubscriptionFactory(boxes=3, address=AddressFactory(**NASHVILLE))
    parcel, support = ship_next(shop), as_role("Support")
    act(owner_client, subscription, "refund-rest", **WHY)

    act(support, parcel, "reship", **WHY)

    assert replacements() == 1


def test_a_box_that_was_paid_for_before_a_move_counts_at_its_contents_price(shop):
    shop.configure(refund_limit=1000)
    files.run(files.table({"boxes_owed": "1", "next_renewal": "2027-01-25"}))
    files.go_live(shop)
    shop.catch_up(days=10)

    answer = act(as_role("Support"), ship_next(shop), "reship", **WHY)

    assert (replacements(), "Ask finance" in said(answer)) == (0, True)


def test_nothing_is_offered_or_promised_on_a_payment_that_the_bank_has_taken(shop, owner_client):
    SubscriptionFactory()
    parcel = ship_next(shop)
    shop.sandbox.open_dispute(shop.sandbox.charges()[0]["id"])
    shop.catch_up()

    assert "refund" not in buttons(owner_client, parcel.invoice)
    assert "taken this payment back" in said(act(owner_client, parcel, "reship", **WHY))


@pytest.mark.parametrize("credit", [2300, 1000], ids=["no card paid", "the card has had it all"])
def test_the_refund_form_opens_on_a_choice_that_it_takes(shop, owner_client, credit):
    subscription = SubscriptionFactory()
    give(subscription, credit)
    invoice = InvoiceFactory(subscription=subscription)
    if invoice.total:
        refund(invoice, invoice.total)

    assert "Back to Store credit" in text(owner_client.get(page_url(invoice))).replace(" * ", " ")
    assert "is now store credit" in said(act(owner_client, invoice, "refund", **REFUND))
