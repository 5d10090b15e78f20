"""Sending through one of Anymail's providers, and what sets each apart."""

import re
from typing import Any

from anymail.exceptions import AnymailAPIError, AnymailRecipientsRefused
from django.core.mail import EmailMessage

from billing.ops.messages import mail_errors

# A header that a provider does not allow can fail every email, so each gets only those that it is
# known to take. Brevo and MailerSend take neither, and Mailjet refuses a Message-ID.
TAKEN_BY = {
    "Message-ID": {"Mailgun"},
    "Auto-Submitted": {"Mailgun", "Mailjet", "Postmark", "Resend", "SendGrid", "SparkPost"},
}
# Replies that refuse the recipient, and that Anymail reports as it would any other error.
BAD_ADDRESS = {
    "Brevo": r"email is not valid in to",
    "MailerSend": r'"to\.0\.email"',
    "Mailgun": r"to'? parameter is not a valid address",
    "Mailjet": r'"To\[0\]\.Email"',
    "Resend": r"Invalid `to` field",
    "SendGrid": r'"personalizations\.0\.to\.0\.email"',
    "SendinBlue": r"email is not valid in to",
    "SparkPost": r"recipient address was suppressed",
}
# Mandrill calls the recipient rejected when the fault is the sender's or the account's too.
OUR_FAULT = re.compile(
    r'"reject_reason":\s*"(unsigned|invalid-sender|test-mode-limit|recipient-domain-mismatch|rule)"'
)


def send(backend: Any, message: EmailMessage) -> None:
    """Send an email through a provider.

    Raises a RefusedError, or any other error for trouble that is not the recipient's.
    """
    name, to = backend.esp_name, message.to[0]
    message.extra_headers = {
        header: value for header, value in message.extra_headers.items() if name in TAKEN_BY[header]
    }
    refusal = mail_errors.RefusedError(name, to=to, subject=str(message.subject))
    try:
        backend.send_messages([message])
    except AnymailRecipientsRefused as error:
        if not OUR_FAULT.search(error.response.text):
            raise refusal from None
        reply = error.response
    except AnymailAPIError as error:
        if error.response is None:
            raise
        reply = error.response
    else:
        # Anymail raises nothing for a message that Mailjet, among others, has turned down.
        outcome = message.anymail_status  # type: ignore[attr-defined]
        reply = outcome.esp_response
        if reply.ok and "failed" not in outcome.status:
            return
    if name in BAD_ADDRESS and re.search(BAD_ADDRESS[name], reply.text):
        raise refusal
    raise mail_errors.not_sent(f"{name} answered {reply.status_code}: {reply.text}", to=to)
