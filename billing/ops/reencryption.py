"""Moves stored secrets from a fallback to SECRET_KEY, so that the fallback can be removed.

Sessions are not moved here: Django writes each one again when it is next used.
"""

from dataclasses import dataclass, field
from typing import Any

from allauth.mfa.models import Authenticator
from django.apps import apps
from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast

from billing.ops import encryption, second_factor
from billing.ops.encryption import DisposableSecretField, EncryptedTextField


@dataclass
class Result:
    moved: int = 0
    # The names of the secrets that no key opens. They are left as they are.
    unreadable: list[str] = field(default_factory=list)


def run() -> Result:
    """Encrypt every lasting secret under SECRET_KEY. Safe to repeat, with the shop open."""
    result = Result()
    _move_second_factors(result)
    for model in apps.get_models():
        for column in model._meta.local_fields:
            lasting = not isinstance(column, DisposableSecretField)
            if isinstance(column, EncryptedTextField) and lasting:
                _move_column(model, column, result)
    return result


@transaction.atomic
def _move_second_factors(result: Result) -> None:
    # Locked, or a recovery code that is being spent now could be written back as unused.
    for row in Authenticator.objects.select_for_update().order_by("pk"):
        name = second_factor.SECRET_NAMES[row.type]
        what = f"the {'app key' if name == 'secret' else 'recovery codes'} of {row.user.email}"
        if secret := _to_move(row.data[name], what, result):
            row.data[name] = encryption.encrypt(secret)
            row.save(update_fields=["data"])


@transaction.atomic
def _move_column(model: Any, column: EncryptedTextField, result: Result) -> None:
    rows = model._base_manager.select_for_update()
    # The cast reads the column as it is stored, without decrypting it.
    for pk, stored in rows.values_list("pk", Cast(column.name, TextField())):
        what = f"the {model._meta.verbose_name} of {pk}"
        if stored and (secret := _to_move(stored, what, result)):
            rows.filter(pk=pk).update(**{column.name: secret})


def _to_move(stored: str, what: str, result: Result) -> str | None:
    """The secret, if it takes a fallback to open it."""
    if not encryption.needs_fallback(stored):
        return None
    try:
        secret = encryption.decrypt(stored)
    except encryption.UnreadableSecretError:
        result.unreadable.append(what)
        return None
    result.moved += 1
    return secret
