"""Tells support of an incident by the alerts' own delivery: the outbox may be what is stuck."""

from django.conf import settings
from django.urls import reverse

from billing.ops.alerts.delivery import tell_support
from subscriptions.incident_wording import standard_wording
from subscriptions.models import Incident


def wording_in_force(incident: Incident) -> str:
    """What support is to say: the standard words, until others are approved."""
    return str((incident.approved_wording or standard_wording())["support"])


def tell(incident: Incident, event: str, label: str, news: str) -> None:
    """Send support the news, once for each `event`, with what to say to customers."""
    page = reverse("admin:subscriptions_incident_change", args=[incident.public_id])
    tell_support(
        about=f"{incident.public_id}:{event}",
        subject=f"{label}: {incident.title}",
        text=f"{news}\n\nWhat to say to customers:\n{wording_in_force(incident)}\n\n"
        f"Who is affected, and how:\n{settings.SITE_URL}{page}",
    )
