"""Lives that make every state of invoice, attempt, refund and dispute."""

from django.test import Client
from django.urls import reverse

from billing.models import Dispute
from billing.ops.jobs import leases
from billing.ops.jobs.runner import Job
from billing.payments import collection
from billing.refunds import debts, refund_sending, refunds
from fulfillment.parcels import refunding
from subscriptions import changes
from subscriptions.lifecycle import dispute_holds
from tests.every_kind.story import (
    LAST_DAY,
    LAST_MONDAY,
    NASHVILLE,
    WEEK_4,
    WEEK_5,
    WHY,
    WORKERS_STOP,
)
from tests.shop import AUTHENTICATES, CUSTOMER, GOOD, NO_FUNDS, STAFF

REFUNDS_SLOWLY = "4000000000007726"
REFUNDS_FAIL = "4000000000005126"


def _declining(shop, name, card=NO_FUNDS):
    """A subscription whose renewal will be declined in a week."""
    return shop.subscribe(name, cadence="1 week", card=card)


def _retry(subscription, actor=STAFF):
    subscription.refresh_from_db()
    invoice = subscription.open_invoice
    seen = invoice.attempts.count()
    assert collection.retry_now(invoice_id=invoice.pk, attempts_seen=seen, actor=actor)


def _run_only(chore):
    Job(chore.name, "general", (chore,), threads=1).run()


def unpaid(shop):
    yield WEEK_5
    retried = _declining(shop, "unpaid")
    at_checkout = _declining(shop, "unconfirmed", AUTHENTICATES)
    yield LAST_DAY
    _retry(retried)
    shop.card_page(at_checkout)
    shop.catch_up(minutes=40)  # which sees that checkout expire


def drops_the_unpaid_box(shop):
    yield WEEK_5
    skips, pauses, cancels = (_declining(shop, name) for name in ("skips", "pauses", "cancels"))
    yield LAST_DAY
    shop.change(skips, changes.Skip(renews_on=LAST_DAY))
    shop.change(pauses, changes.Pause())
    shop.change(cancels, changes.Cancel(why="other"))


def pays_late(shop):
    yield WEEK_5
    by_hand, by_bank = (_declining(shop, name) for name in ("pays", "reissued"))
    yield LAST_DAY
    page = reverse("account-card", args=[by_hand.public_id])
    shown = {"invoice": shop.invoices(by_hand).last().public_id}
    checkout = shop.sign_in(Client(), by_hand).post(page, shown)["Location"]
    assert shop.sandbox.pay_checkout(checkout) == "paid"
    shop.set_card(by_bank, GOOD)
    shop.sandbox.bank_updates_card(by_bank.card.stripe_id, exp_year=2034)


def cannot_wait(shop):
    yield WEEK_5
    subscription = shop.subscribe("eager")
    yield LAST_DAY
    shop.change(subscription, changes.SendNow(renews_on=subscription.renews_on))


def pays_twice(shop):
    yield WEEK_5
    subscription = shop.subscribe("twice", cadence="1 week")
    yield LAST_DAY
    attempt = shop.attempts(subscription).get()
    for _ in range(2):
        shop.sandbox.plant_charge(attempt.amount_received, metadata=attempt.params["metadata"])
    yield LAST_DAY
    extra = shop.attempts(subscription).filter(surplus=True).first()
    shop.refund(attempt.invoice, extra.amount_received, why="duplicate", surplus_id=extra.pk)


def payment_in_doubt(shop):
    yield WEEK_5
    subscription = _declining(shop, "in-doubt")
    yield WORKERS_STOP
    _retry(subscription, CUSTOMER)
    shop.sandbox.drop_request(on="confirm")
    _run_only(collection.COLLECT)


def refunded(shop):
    yield WEEK_5
    subscription = shop.subscribe("refunded", boxes=3, at=NASHVILLE)
    invoice = shop.paid_invoice(subscription)
    yield LAST_MONDAY
    shop.refund(invoice, why="delivery")
    shop.refund(invoice, 1027, as_credit=True)
    yield LAST_DAY
    shop.set_card(subscription, REFUNDS_SLOWLY)
    shop.refund(invoice, 1033, why="other")
    yield WORKERS_STOP
    shop.refund(invoice, 1041, why="fraud")
    shop.refund(invoice, 1049, as_credit=True)  # whose email is left waiting


def refunds_fail(shop):
    """The money is then owed, and is left so, repaid, written off, or taken by the bank."""
    yield WEEK_5
    names = ("owed", "repaid", "written-off", "charged-back")
    subscriptions = [shop.subscribe(name, card=REFUNDS_FAIL) for name in names]
    _, repaid, written_off, _ = invoices = [shop.paid_invoice(each) for each in subscriptions]
    for invoice in invoices:
        shop.refund(invoice, invoice.total, cancel_parcels=True)
    yield LAST_MONDAY
    assert refunding.repay(invoice_id=repaid.pk, amount_seen=repaid.total, as_credit=True, **WHY)
    assert debts.write_off(invoice_id=written_off.pk, amount_seen=written_off.total, **WHY)
    dispute = shop.sandbox.open_dispute(shop.charge(subscriptions[-1]))
    shop.sandbox.close_dispute(dispute["id"], "lost")


def refunded_at_stripe(shop):
    """Staff ask for a refund too, which is then never made."""
    yield LAST_MONDAY
    subscription = shop.subscribe("dashboard")
    shop.refund(shop.paid_invoice(subscription))
    shop.sandbox.refund(shop.charge(subscription), 1051)


def refund_is_found_late(shop):
    yield WEEK_4
    invoice = shop.paid_invoice(shop.subscribe("found-late"))
    shop.run_until_idle()
    refund = shop.refund(invoice)
    shop.sandbox.drop_reply(after="refunds.create")
    _run_only(refund_sending.SEND)
    refund.refresh_from_db()
    leases.set_aside(refund, "Stripe has not shown this refund.")
    assert refunds.abandon(refund_id=refund.pk, actor=STAFF, why="Sample reason")


def _dispute(name, *steps, inquiry=False, decision=None):
    def life(shop):
        yield LAST_MONDAY
        charge = shop.charge(shop.subscribe(f"dispute-{name}"))
        stripe_id = shop.sandbox.open_dispute(charge, inquiry=inquiry)["id"]
        yield LAST_MONDAY
        if decision:
            dispute = Dispute.objects.get(stripe_id=stripe_id)
            assert dispute_holds.decide(dispute_id=dispute.pk, **decision, **WHY)
        for status in steps:
            shop.sandbox.close_dispute(stripe_id, status)

    return life


LIVES = [
    *(unpaid, drops_the_unpaid_box, pays_late, cannot_wait, pays_twice, payment_in_doubt),
    *(refunded, refunds_fail, refunded_at_stripe, refund_is_found_late),
    _dispute("open"),
    _dispute("answered", "under_review"),
    _dispute("won", "won", decision={"end": False, "cancel_parcels": True}),
    _dispute("lost", "lost", decision={"end": True, "cancel_parcels": True}),
    _dispute("refunded", "prevented"),
    _dispute("inquiry", inquiry=True),
    _dispute("inquiry-answered", "warning_under_review", inquiry=True),
    _dispute("inquiry-closed", "warning_closed", inquiry=True),
    _dispute("blocked", "prevented", inquiry=True),
]
