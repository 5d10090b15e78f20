"""An address that the mail server refuses becomes a note for support.

A note never holds the address, so it stays true, and says nothing of a gift's recipient.
"""

from datetime import timedelta
from typing import Any

from django.dispatch import receiver

from billing.locks import locked_customer
from billing.models import Customer
from billing.ops import clock
from billing.ops.messages import outbox
from billing.ops.messages.mail_errors import RefusedError
from billing.ops.models import OutboxMessage, SentMail
from billing.ops.signals import mail_refused
from subscriptions import notice_kinds
from subscriptions.models import Gift, Note

# Stands for the key of an email that holds a code, which is in no outbox.
CODE = "code"
SENT_AGAIN_WITHIN = timedelta(days=30)


@receiver(mail_refused)
def _note_email(message: OutboxMessage, refusal: RefusedError, **signal: Any) -> None:
    if message.topic == notice_kinds.GIFT.name:
        _note_gift(message.payload["gift_id"], refusal)
    # One with an address of its own is for an address that they have left.
    elif refusal.customer and "to" not in message.payload:
        with locked_customer(public_id=refusal.customer) as customer:
            if customer.email != refusal.to:
                raise outbox.NotYetError("The address was changed as the email was being sent.")
            _note(customer, refusal, key=message.key)


def _note_gift(gift_id: int, refusal: RefusedError) -> None:
    with locked_customer(invoices__gift=gift_id) as buyer:
        gift = Gift.objects.get(pk=gift_id)
        if gift.email == refusal.to and not buyer.erased_at:
            text = (
                f"Their gift {gift.public_id} was not delivered: the mail server refused the "
                f"recipient's address ({refusal.status}). Ask them for the right one, and use "
                "Send again on the gift's page."
            )
            Note.objects.create(customer=buyer, author="Nextbag", text=text)


def note_code(refusal: RefusedError) -> None:
    """Note that a code's email was refused: once a day at most, since anyone can ask for one."""
    for pk in Customer.objects.filter(email=refusal.to).values_list("pk", flat=True):
        with locked_customer(pk=pk) as customer:
            today = Note.objects.filter(customer=customer, at__gt=clock.now() - timedelta(days=1))
            if customer.email == refusal.to and not today.filter(refused_mail=CODE).exists():
                _note(customer, refusal, key=CODE)


def _note(customer: Customer, refusal: RefusedError, *, key: str) -> None:
    text = (
        f"“{refusal.subject}” was not delivered: the mail server refused their address "
        f"({refusal.status}). Check it with them, and use Change email if it is wrong."
    )
    Note.objects.create(customer=customer, author="Nextbag", text=text, refused_mail=key)


def warning(customer: Customer) -> str:
    """A warning for support, while the last email to their present address was refused."""
    last = Note.objects.filter(customer=customer).exclude(refused_mail="").order_by("at").last()
    sent = SentMail.objects.filter(customer=customer.public_id)
    if last is None or sent.filter(sent_at__gt=last.at).exists():
        return ""
    return "The mail server refuses this address"


def send_again(customer: Customer) -> None:
    """After a change of address, queue what the old one refused.

    Each notice is checked again before it is sent, so one that is no longer true is dropped.
    """
    notes = Note.objects.filter(customer=customer).exclude(refused_mail="")
    recent = notes.filter(at__gt=clock.now() - SENT_AGAIN_WITHIN)
    outbox.revive(recent.values_list("refused_mail", flat=True), OutboxMessage.State.REFUSED)
    notes.update(refused_mail="")
