"""Emails that carry a one-time code.

They go straight from the web process, so they need no worker. Staff can read the outbox and
"Sent emails", so they pass through neither.
"""

import structlog
from django.conf import settings
from django.template.loader import render_to_string

from billing.ops.messages import mail
from billing.ops.messages.mail_errors import RefusedError
from billing.ops.models import Shop
from subscriptions.customers import refused_mail

MINUTES = settings.ACCOUNT_LOGIN_BY_CODE_TIMEOUT // 60
GUESSES = settings.ACCOUNT_LOGIN_BY_CODE_MAX_ATTEMPTS

log = structlog.get_logger(__name__)


def send(*, to: str, code: str, subject: str, purpose: str) -> bool:
    """Email a code. Returns whether the mail server took it.

    `purpose` finishes the sentence "Enter this code to".
    """
    shop = Shop.load()
    context = {
        "shop": shop,
        "subject": subject,
        "code": code,
        "purpose": purpose,
        "minutes": MINUTES,
    }
    text = render_to_string("account/email/code.txt", context)
    html = render_to_string("account/email/code.html", context)
    try:
        mail.send_unrecorded(shop, to=to, subject=subject, text=text, html=html)
    except RefusedError as refusal:
        refused_mail.note_code(refusal)
        return False
    except Exception as error:
        # A server may quote the message.
        log.error("code_not_sent", error=repr(error).replace(code, "[code]"))
        return False
    return True
