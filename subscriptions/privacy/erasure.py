"""Erasing a customer. Amounts, dates and ids stay, so the books are as they were."""

from collections.abc import Iterator

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from billing import mirror
from billing.locks import locked_customer
from billing.models import Attempt, Checkout, Customer, Dispute, Invoice, Refund
from billing.models.customer import ADDRESS_FIELDS
from billing.models.payment import UNRETURNED_SURPLUS
from billing.ops import audit, clock
from billing.ops.audit import Actor
from billing.ops.models import OutboxMessage, RequestKey, SentMail, User
from billing.scrubbing import scrubbed
from fulfillment.models import OrderRow, Shipment, Task
from subscriptions.models import Arrival, Gift, Import, Note, Signup, Subscription
from subscriptions.privacy.holdings import Holdings

NAME = "Erased customer"
# The country stays, since it decides what tax was due.
NO_ADDRESS = {name: "" for name in ADDRESS_FIELDS if name != "country"} | {"name": NAME}


class NotYetError(Exception):
    """Nothing was erased. The message says what is still going on."""


def obstacles(customer: Customer) -> Iterator[str]:
    theirs = {"invoice__customer": customer}
    unsettled = Q(state=Refund.State.UNKNOWN) | Q(needs_ruling=True)
    for rows, words in (
        (
            customer.subscriptions.exclude(state=Subscription.State.EXPIRED),
            "a subscription has not ended",
        ),
        (
            Shipment.objects.filter(Q(customer=customer) | Q(**theirs), state__in=Shipment.TO_SHIP),
            "a parcel is still to ship",
        ),
        (Holdings(customer).checkouts.filter(state=Checkout.State.OPEN), "a payment page is open"),
        (Attempt.objects.filter(UNRETURNED_SURPLUS, **theirs), "a payment is still to be refunded"),
        (Refund.objects.filter(unsettled, **theirs), "a refund is not settled"),
        (
            Dispute.objects.filter(
                Q(decided_at=None) | Q(status__endswith="needs_response"), **theirs
            ),
            "a dispute needs its evidence or a decision",
        ),
    ):
        if rows.exists():
            yield words


def erase(*, customer_id: int, actor: Actor, reason: str) -> bool:
    """False if they had been erased."""
    with locked_customer(pk=customer_id) as customer:
        if customer.erased_at:
            return False
        if going_on := list(obstacles(customer)):
            raise NotYetError(f"Nothing was erased: {'; '.join(going_on)}.")
        holdings, nobody = Holdings(customer), f"{customer.public_id}@erased.invalid"
        mirror.erase(holdings.stripe_owners)
        _forget_messages(holdings)
        for payment in holdings.forgotten_payments:
            payment.card, payment.metadata = scrubbed(payment.card), scrubbed(payment.metadata)
            payment.save(update_fields=["card", "metadata"])
        _forget_gifts(holdings, nobody)
        Import.objects.filter(preview__contains=customer.email).delete()
        for checkout in holdings.checkouts:
            checkout.email, checkout.name, checkout.params = nobody, NAME, scrubbed(checkout.params)
            checkout.last_error = ""
            checkout.save(update_fields=["email", "name", "params", "last_error"])
        holdings.signups.update(email=nobody, fingerprint="", **NO_ADDRESS)
        customer.subscriptions.update(ending_note="", hold_note="", **NO_ADDRESS)
        customer.invoices.update(**NO_ADDRESS)
        customer.shipments.update(tracking_number="", **NO_ADDRESS)
        customer.cards.update(last4="", exp_month=None, exp_year=None, detached=True)
        User.objects.filter(pk=customer.user_id or 0, is_staff=False).delete()
        Customer.objects.filter(pk=customer_id).update(
            name=NAME, email=nobody, erased_at=clock.now()
        )
        audit.record(actor, "erased", customer, reason=reason)
        return True


def _forget_gifts(holdings: Holdings, nobody: str) -> None:
    """A buyer's order names the recipient, and may hold their address."""
    Gift.objects.filter(signup__in=holdings.signups).update(sender=NAME, message="", email=nobody)
    Arrival.objects.filter(subscription__customer=holdings.customer, live_at=None).update(gift={})
    for gift in holdings.gifts_received:
        for checkout in gift.signup.checkouts:
            mirror.erase({checkout.public_id, checkout.stripe_id})
            Checkout.objects.filter(pk=checkout.pk).update(params=scrubbed(checkout.params))
        SentMail.objects.filter(key__startswith=f"receipt:{gift.signup.reserved_id}:").delete()
        if not gift.asks_address:
            Signup.objects.filter(gift=gift).update(**NO_ADDRESS)
            Invoice.objects.filter(gift=gift).update(**NO_ADDRESS)
    holdings.gifts_received.update(message="", email=nobody)


def _forget_messages(holdings: Holdings) -> None:
    customer = holdings.customer
    holdings.emails.delete()
    Note.objects.filter(customer=customer).delete()
    OrderRow.objects.filter(shipment__customer=customer).delete()
    addressed = Q(payload__guest=customer.email) | Q(payload__customer=customer.public_id)
    OutboxMessage.objects.filter(addressed).delete()
    # The answers that the portal and the API keep for a repeated request.
    signups = holdings.signups.values_list("public_id", flat=True)
    parcels = customer.shipments.values_list("public_id", flat=True)
    ids = "|".join([customer.public_id, *holdings.subscription_ids, *signups, *parcels])
    answers = RequestKey.objects.alias(text=Cast("answer", TextField()))
    answers.filter(Q(scope__endswith=customer.public_id) | Q(text__regex=ids)).delete()
    for number in customer.shipments.exclude(tracking_number="").values_list(
        "tracking_number", flat=True
    ):
        reports = Task.objects.alias(text=Cast("errors", TextField())).exclude(finished_at=None)
        reports.filter(text__contains=number).delete()
