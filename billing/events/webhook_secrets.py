"""The secrets with which Stripe's webhooks may be signed."""

from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings

from billing.ops import encryption
from billing.ops.db import prepared

# Not through the model, which loads no row if one of them can't be decrypted.
STORED = "SELECT endpoint_id, secret FROM billing_webhooksecret"


def accepted() -> Iterator[str]:
    """Yield the secrets of STRIPE_WEBHOOK_SECRET, and then those that `setup` has kept.

    They are read for each webhook, so a new one works, and an old one stops, with no restart.
    """
    yield from settings.PROVIDER_WEBHOOK_SECRETS
    yield from kept().values()


def kept() -> dict[str, str]:
    """The stored secrets, by endpoint id. One that none of our keys decrypts is left out."""
    secrets = {}
    for endpoint_id, stored in prepared.run(STORED):
        with suppress(encryption.UnreadableSecretError):
            secrets[endpoint_id] = encryption.decrypt(stored)
    return secrets
