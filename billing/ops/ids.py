"""Ids for URLs and logs. A hyphen follows the kind, where Stripe's ids have an underscore."""

import secrets

# No letters that are misread over the phone.
ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"


def token(length: int) -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(length))


def new_id(kind: str) -> str:
    return f"{kind}-{token(16)}"
