"""Sending by SMTP, and telling a refusal of one address from a refusal of the shop.

A server gives both as its answer to the recipient, often with the same code. So a refusal counts
against the address only if the server would take another.
"""

import re
from contextlib import suppress
from email.utils import parseaddr
from smtplib import SMTPRecipientsRefused

from django.core.mail import EmailMessage
from django.core.mail.backends import smtp
from django.core.mail.backends.base import BaseEmailBackend
from django.core.mail.message import sanitize_address
from django.utils.encoding import force_str

from billing.ops.db.connections import hand_back
from billing.ops.messages import mail_errors
from billing.ops.models import SentMail

DETAILED_CODE = re.compile(r"\b5\.\d{1,3}\.\d{1,3}\b")
# The mailbox or its domain is unknown, misspelled, moved, disabled or full.
ABOUT_THE_MAILBOX = {"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1", "5.2.2"}
ABOUT_US = re.compile(r"relay|rcpthosts|sender|\bauth|unauth|log ?in", re.I)
OTHERS_ASKED = 3


def send(backend: BaseEmailBackend, message: EmailMessage) -> None:
    """Send an email through a mail server.

    Raises a RefusedError, or any other error for trouble that is not the recipient's.
    """
    try:
        backend.send_messages([message])
        return
    except SMTPRecipientsRefused as error:
        ((code, reply),) = error.recipients.values()
    finally:
        # Django leaves the connection open if the server refuses our password.
        with suppress(OSError):
            backend.close()
    to = message.to[0]
    words = mail_errors.without_addresses(force_str(reply, errors="replace"), to=to)
    detail = found[0] if (found := DETAILED_CODE.search(words)) else ""
    blames_us = detail not in ABOUT_THE_MAILBOX and ABOUT_US.search(words)
    if code >= 500 and not blames_us and _takes_others(backend, message, detail):
        status = f"SMTP {code} {detail}".strip()
        raise mail_errors.RefusedError(status, to=to, subject=str(message.subject))
    raise mail_errors.not_sent(f"The mail server answered {code} {words}", to=to)


def _takes_others(backend: BaseEmailBackend, message: EmailMessage, detail: str) -> bool:
    """Whether the server takes other recipients. It is asked about a few, and sent nothing."""
    if not isinstance(backend, smtp.EmailBackend):
        return True
    sender = parseaddr(message.from_email)[1]
    own_domain = "@" + sender.rpartition("@")[2]
    lately = SentMail.objects.order_by("-id").values_list("to", flat=True)[:50]
    others = [to for to in dict.fromkeys(lately) if not to.endswith(own_domain)]
    others = [to for to in others if to != message.to[0]][:OTHERS_ASKED]
    # A server whose policy (5.7) is not to pass our mail on still takes the shop's own addresses.
    if not detail.startswith("5.7."):
        others += [*message.reply_to, sender]
    hand_back("asking the mail server")
    with backend:
        server = backend.connection
        assert server
        server.ehlo_or_helo_if_needed()
        server.mail(sanitize_address(sender, "utf-8"))
        return any(server.rcpt(sanitize_address(to, "utf-8"))[0] in (250, 251) for to in others)
