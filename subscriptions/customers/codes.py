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


def write(shop: Shop, name: str, subject: str, **facts: object) -> dict[str, str]:
    """Write an email about an account, from the two templates of this name."""
    context = {"shop": shop, "subject": subject, **facts}
    text, html = (render_to_string(f"account/email/{name}.{x}", context) for x in ("txt", "html"))
    return {"subject": subject, "text": text, "html": html}


def send(*, to: str, code: str, subject: str, purpose: str) -> bool:
    """Email a code. Returns whether the mail server took it.

    `purpose` finishes the sentence "Enter this code to".
    """
    shop = Shop.load()
    letter = write(shop, "code", subject, code=code, purpose=purpose, minutes=MINUTES)
    try:
        mail.send_unrecorded(shop, to=to, **letter)
    except RefusedError as refusal:
        refused_mail.note_code(refusal)
        return False
    except Exception as error:
        # A server may quote the message.
        log.error("code_not_sent", error=repr(error).replace(code, "[code]"))
        return False
    return True
