"""Emails that carry a one-time code.

They go straight from the web process, so they need no worker. Staff can read the outbox and
"Sent emails", so they pass through neither.
"""

from email.utils import formataddr, parseaddr

import structlog
from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from billing.ops.connections import hand_back
from billing.ops.mail import one_line
from billing.ops.models import Shop

MINUTES = settings.ACCOUNT_LOGIN_BY_CODE_TIMEOUT // 60
GUESSES = settings.ACCOUNT_LOGIN_BY_CODE_MAX_ATTEMPTS

log = structlog.get_logger(__name__)


def send(*, to: str, code: str, subject: str, purpose: str) -> bool:
    """Whether the mail server took it. `purpose` finishes the sentence "Enter this code to"."""
    shop = Shop.load()
    context = {
        "shop": shop,
        "subject": subject,
        "code": code,
        "purpose": purpose,
        "minutes": MINUTES,
    }
    message = EmailMultiAlternatives(
        subject=subject,
        body=render_to_string("account/email/code.txt", context),
        from_email=formataddr((one_line(shop.name), parseaddr(settings.DEFAULT_FROM_EMAIL)[1])),
        to=[to],
        reply_to=[shop.support_email] if shop.support_email else None,
    )
    message.attach_alternative(render_to_string("account/email/code.html", context), "text/html")
    hand_back("sending mail")
    try:
        message.send()
    except Exception as error:
        # Not the error's text, in which a server may quote the message.
        status = getattr(error, "smtp_code", None) or getattr(error, "status_code", None)
        log.error("code_not_sent", error=type(error).__name__, status=status)
        return False
    return True
