"""Ids for URLs and logs. A hyphen follows the kind, where Stripe's ids have an underscore."""

import secrets
from functools import partial

from django.apps import apps
from django.db.models import CharField, Model

# No letters that are misread over the phone.
ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
# Whose rows have ids. Other apps have models of the same names.
APPS = {"auth", "ops", "billing", "fulfillment", "subscriptions"}


def token(length: int) -> str:
    number, base = secrets.randbelow(len(ALPHABET) ** length), len(ALPHABET)
    return "".join([ALPHABET[number // base**place % base] for place in range(length)])


def new_id(kind: str) -> str:
    return f"{kind}-{token(16)}"


def model_of(public_id: str) -> type[Model] | None:
    """The model whose name an id begins with."""
    kind = public_id.partition("-")[0]
    ours = (model for model in apps.get_models() if model._meta.app_label in APPS)
    return next((model for model in ours if model._meta.model_name == kind), None)


def id_field(kind: str) -> "CharField[str, str]":
    """Declare a model's public id, such as invoice-7k2m…"""
    return CharField(
        "id", max_length=40, unique=True, default=partial(new_id, kind), editable=False
    )
