from email.utils import formataddr, parseaddr
from hashlib import sha256

from django.conf import settings
from django.core.mail import EmailMultiAlternatives

from billing.ops.connections import hand_back
from billing.ops.models import SentMail, Shop


def send(
    shop: Shop, *, key: str, to: str, subject: str, text: str, html: str, customer: str = ""
) -> None:
    """Send an email and keep a copy. A `key` that has been sent is not sent again."""
    if SentMail.objects.filter(key=key).exists():
        return
    subject = one_line(subject)
    sender = parseaddr(settings.DEFAULT_FROM_EMAIL)[1]
    # A crash between sending and recording sends twice; mailboxes fold copies with one id.
    digest = sha256(f"{shop.key_prefix}:{key}".encode()).hexdigest()[:32]
    message = EmailMultiAlternatives(
        subject=subject,
        body=text,
        from_email=formataddr((one_line(shop.name), sender)),
        to=[to],
        reply_to=[shop.support_email] if shop.support_email else None,
        headers={
            "Message-ID": f"<{digest}@{sender.rpartition('@')[2]}>",
            "Auto-Submitted": "auto-generated",  # so that no out-of-office reply comes back
        },
    )
    message.attach_alternative(html, "text/html")
    hand_back("sending mail")
    message.send()
    copy = SentMail(key=key, customer=customer, to=to, subject=subject, text=text)
    SentMail.objects.bulk_create([copy], ignore_conflicts=True)


def one_line(text: str) -> str:
    return " ".join(text.split())
