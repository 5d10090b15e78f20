"""What Nextbag relies on Stripe to do. Nothing here may use a control that only the sandbox has."""

import secrets
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from billing import gateway
from billing.gateway import (
    Canceled,
    CheckoutExpired,
    CheckoutOpen,
    Declined,
    NeedsAuthentication,
    Paid,
    Unconfirmed,
)
from tests.waiting import eventually

LABELS = {"shop": "contract", "period": "1"}


def always(shop):
    return True


def lately():
    return datetime.now(UTC) - timedelta(minutes=5)


# Stripe posts fees, disputes and events a little after the payment, and limits how often we ask.
posted = partial(eventually, every=0.5)


class Charge:
    def __init__(self, provider, kind="visa"):
        self.api, self.card = provider.api, provider.saved_card(kind)
        self.key = secrets.token_hex(12)
        self.params = gateway.intent_params(
            amount=2300,
            currency="USD",
            customer_id=self.card.customer,
            card_id=self.card.id,
            description="Sample INV-1",
            metadata=LABELS,
        )
        created = self.create()
        assert isinstance(created, Unconfirmed), created
        self.id = created.intent_id

    def create(self, **changes):
        return gateway.create_intent(self.params | changes, self.key, always)

    def confirm(self, key=""):
        return gateway.confirm_intent(self.id, key or self.key, always)

    def taken(self):
        charges = self.api.v1.charges.list({"customer": self.card.customer}).data
        return [charge.amount for charge in charges if charge.paid]

    def refund(self, amount, key):
        params = gateway.refund_params(intent_id=self.id, amount=amount, metadata={"refund": key})
        return gateway.create_refund(params, f"{self.key}:{key}", always)


def test_an_intent_takes_money_only_when_it_is_confirmed(provider):
    charge = Charge(provider)
    assert (gateway.read_intent(charge.id), charge.taken()) == (Unconfirmed(charge.id), [])

    paid = charge.confirm()

    assert isinstance(paid, Paid) and (paid.amount, paid.currency) == (2300, "USD")
    assert (gateway.read_intent(charge.id), charge.taken()) == (paid, [2300])
    made = gateway.read_charge(paid.charge_id)
    assert made["metadata"] == LABELS
    assert gateway.read_intent(charge.id).paid_at.timestamp() == made["created"]


def test_a_key_replays_its_answer_and_refuses_other_parameters(provider):
    charge = Charge(provider)
    paid = charge.confirm()

    assert (charge.create(), charge.confirm()) == (Unconfirmed(charge.id), paid)
    assert charge.create(amount=2400).reason == "refused"
    assert charge.taken() == [2300]


def test_a_paid_intent_is_neither_paid_again_nor_canceled(provider):
    charge = Charge(provider)
    paid = charge.confirm()

    assert charge.confirm(key=secrets.token_hex(12)) == gateway.cancel_intent(charge.id) == paid
    assert charge.taken() == [2300]


def test_a_canceled_intent_cannot_be_paid(provider):
    charge = Charge(provider)

    answers = [gateway.cancel_intent(charge.id), gateway.cancel_intent(charge.id), charge.confirm()]

    assert (answers, charge.taken()) == ([Canceled(charge.id)] * 3, [])


@pytest.mark.parametrize("kind", ["chargeCustomerFail", "authenticationRequired"])
def test_a_decline_is_replayed_can_be_read_and_ends_with_a_cancel(provider, kind):
    charge = Charge(provider, kind)
    expected = Declined(charge.id, "generic_decline", hard=False)
    if kind == "authenticationRequired":
        expected = NeedsAuthentication(charge.id)

    assert [charge.confirm(), charge.confirm(), gateway.read_intent(charge.id)] == [expected] * 3
    assert (gateway.cancel_intent(charge.id), charge.taken()) == (Canceled(charge.id), [])


@pytest.mark.parametrize("gone", ["unknown", "detached"])
def test_a_card_that_is_gone_is_refused_and_not_declined(provider, gone):
    charge, card = Charge(provider), "pm_000000000000000000000000"
    if gone == "detached":
        provider.skip_on_seahaven("refusal of a detached card, which it charges")
        card = provider.api.v1.payment_methods.detach(charge.card.id).id
    charge.key = secrets.token_hex(12)

    assert charge.create(payment_method=card).reason == "refused"


def test_refunds_replay_are_listed_and_stop_at_the_amount_paid(provider):
    charge = Charge(provider)
    charge.confirm()

    refund = charge.refund(500, "first")

    assert (refund.intent_id, refund.amount, refund.status) == (charge.id, 500, "succeeded")
    assert charge.refund(500, "first").id == refund.id
    assert charge.refund(1801, "second").reason == "refused"
    assert [each.metadata for each in gateway.list_refunds(charge.id)] == [{"refund": "first"}]
    assert gateway.read_payment(charge.id).refunded == 500


def test_payments_are_listed_with_what_release_and_a_restore_need(provider):
    older, charge = Charge(provider), Charge(provider)
    paid = charge.confirm()

    between = (paid.created_at, paid.created_at)
    records = {record.intent_id: record for record in gateway.list_payments(between=between).items}
    intents = {record.id: record for record in gateway.list_intents(since=lately()).items}

    assert records[charge.id] == gateway.read_payment(charge.id)
    assert records[charge.id].succeeded and records[charge.id].metadata == LABELS
    assert (intents[charge.id].outcome, intents[charge.id].card.last4) == (paid, "4242")
    ids = list(intents)
    rest = gateway.list_intents(since=lately(), after=ids[0]).items
    assert older.id in ids and rest[0].id == ids[1]


def test_money_that_moves_has_a_transaction_that_names_its_cause(provider):
    charge = Charge(provider)
    paid, refund = charge.confirm(), charge.refund(500, "first")

    moved = posted(lambda: gateway.read_movement(paid.charge_id).transaction)
    back = posted(lambda: gateway.read_movement(refund.id).transaction)

    assert (moved.charged, moved.movement, moved.intent_id) == (2300, paid.charge_id, charge.id)
    assert (back.charged, back.movement, moved.fee > 0) == (-500, refund.id, True)
    listed = gateway.list_transactions(since=lately()).items
    assert moved in listed and back in listed
    assert gateway.read_movement("ch_000000000000000000000000") is None
    assert isinstance(gateway.list_payouts(since=lately()), gateway.Batch)


def test_a_dispute_shows_on_its_payment_and_takes_the_money(provider):
    charge = Charge(provider, "createDispute")
    charge.confirm()

    posted(lambda: gateway.read_payment(charge.id).disputed)
    [opened] = provider.api.v1.disputes.list({"payment_intent": charge.id}).data
    dispute = gateway.read_dispute(opened.id)

    assert (dispute.intent_id, dispute.amount, dispute.status) == (
        charge.id,
        2300,
        "needs_response",
    )
    assert dispute.evidence_due_at > dispute.created_at
    assert [(each.category, each.amount < 0) for each in dispute.transactions] == [
        ("dispute", True)
    ]


def test_the_sweep_finds_a_payments_event_with_no_secret_in_it(provider):
    charge = Charge(provider)
    paid = charge.confirm()

    def subjects():
        events = gateway.list_events(since=int(lately().timestamp())).items
        found = (event.snapshot["data"]["object"] for event in events)
        return [subject for subject in found if subject["id"] == charge.id]

    [subject] = posted(subjects)
    assert gateway.outcome_from(subject) == paid and "client_secret" not in subject


def test_an_imported_card_is_found_by_its_id_or_its_customer(provider):
    card, other = provider.saved_card(), provider.saved_card()

    found = gateway.read_saved_card(card.customer, card.id)

    assert (found.id, found.brand, found.last4) == (card.id, "visa", "4242")
    assert gateway.read_saved_card(card.customer, "") == found
    assert gateway.read_saved_card(other.customer, card.id) is None


@pytest.mark.parametrize("amount", [2300, 0])
def test_a_checkout_stays_open_until_it_is_expired(provider, amount):
    provider.skip_on_seahaven("Checkout")
    params = gateway.checkout_params(
        amount=amount,
        currency="USD",
        description="Sample",
        email="ada@example.com",
        customer_id="",
        metadata=LABELS,
        success_url="https://shop.example.com/paid/",
        cancel_url="https://shop.example.com/",
        expires_at=datetime.now(UTC) + timedelta(minutes=31),
    )
    page = gateway.create_checkout(params, key := secrets.token_hex(12))

    assert isinstance(page, CheckoutOpen), page
    assert gateway.create_checkout(params, key) == gateway.read_checkout(page.id) == page
    assert page.id in [each.id for each in gateway.list_open_checkouts().items]
    assert [gateway.expire_checkout(page.id) for _ in range(2)] == [CheckoutExpired(page.id)] * 2


def test_a_wrong_key_is_not_taken_for_a_decline(provider, settings):
    provider.skip_on_seahaven("wrong keys, or webhook endpoints")
    assert isinstance(gateway.list_endpoints(), list)
    settings.PROVIDER_KEY = "sample"

    assert gateway.list_endpoints().reason == "bad_api_key"
