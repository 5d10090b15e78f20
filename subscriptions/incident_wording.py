"""The ways in which an incident harms a customer, and the standard words for each.

The words are about the past, so they stay true however late they are sent. None says whether the
customer was charged: that is looked up for each message as it goes.
"""

from django.db import models


class Harm(models.TextChoices):
    """A way in which an incident affects a customer, the gravest first."""

    NOT_OWED = "not_owed", "Charged twice or not owed"
    UNKNOWN = "unknown", "Outcome unknown"
    DECLINED = "declined", "Declined in the wave"
    CHECKOUT_FAILED = "checkout_failed", "Checkout failed"
    RENEWAL_LATE = "renewal_late", "Renewal late"
    PARCEL_HELD = "parcel_held", "Parcel held"
    EMAIL_LATE = "email_late", "Email late"


# The harms that last for a time, by which the criteria can choose.
DELAYS = [Harm.RENEWAL_LATE, Harm.PARCEL_HELD, Harm.EMAIL_LATE]

PARTS = {
    "support": "For support to say",
    "subject": "Subject",
    "opening": "Opening",
    **dict(Harm.choices),
    "closing": "Closing",
}

BANNER = (
    "We are having a technical problem, which may delay payments, parcels and emails. "
    "If you have already paid, please don't pay again."
)


def standard_wording() -> dict[str, str]:
    return {
        "support": "We are sorry. We know of a technical problem that may have delayed payments, "
        "parcels or emails. If you have already tried to pay, please don't pay again until we "
        "have looked at your account. We will tell you whether you were charged.",
        "subject": "We are sorry: a problem on our side",
        "opening": "We had a technical problem, and it affected you. We are sorry.",
        Harm.NOT_OWED.value: "We took a payment from you that you did not owe. If it has not "
        "been refunded yet, it will be.",
        Harm.UNKNOWN.value: "We could not tell straight away whether a payment of yours had gone "
        "through.",
        Harm.DECLINED.value: "Your payment was declined at a time when unusually many were, so "
        "there may be nothing wrong with your card.",
        Harm.CHECKOUT_FAILED.value: "Our payment page did not open when you tried to use it.",
        Harm.RENEWAL_LATE.value: "Your subscription did not renew at its usual time.",
        Harm.PARCEL_HELD.value: "Your parcel was held for longer than usual, which may have "
        "delayed its delivery.",
        Harm.EMAIL_LATE.value: "An email from us did not go out when it should have.",
        "closing": "Thank you for your patience.",
    }
