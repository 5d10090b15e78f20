"""Ids for URLs and logs. A hyphen follows the kind, where Stripe's ids have an underscore."""

import secrets
from functools import partial

from django.db.models import CharField

# No letters that are misread over the phone.
ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"


def token(length: int) -> str:
    number, base = secrets.randbelow(len(ALPHABET) ** length), len(ALPHABET)
    return "".join([ALPHABET[number // base**place % base] for place in range(length)])


def new_id(kind: str) -> str:
    return f"{kind}-{token(16)}"


def id_field(kind: str) -> "CharField[str, str]":
    """Declare a model's public id, such as invoice-7k2m…"""
    return CharField(
        "id", max_length=40, unique=True, default=partial(new_id, kind), editable=False
    )
