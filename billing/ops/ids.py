"""Ids for URLs and logs. A hyphen follows the kind, where Stripe's ids have an underscore."""

import secrets

# No letters that are misread over the phone.
ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"


def token(length: int) -> str:
    number, base = secrets.randbelow(len(ALPHABET) ** length), len(ALPHABET)
    return "".join([ALPHABET[number // base**place % base] for place in range(length)])


def new_id(kind: str) -> str:
    return f"{kind}-{token(16)}"
