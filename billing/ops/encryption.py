"""Encrypts the secrets that the database holds, so that a copy of it alone gives none away.

SECRET_KEY encrypts. It and each of SECRET_KEY_FALLBACKS can decrypt.
"""

from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac


class UnreadableSecretError(Exception):
    """A stored secret was encrypted under a key that this process does not have."""

    def __init__(self) -> None:
        super().__init__(
            "A stored secret was encrypted under another SECRET_KEY. "
            "Add that key to SECRET_KEY_FALLBACKS, and restart."
        )


def encrypt(text: str) -> str:
    return _cipher(settings.SECRET_KEY).encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    """The text that was encrypted. Raises UnreadableSecretError if no key opens it."""
    try:
        return MultiFernet(map(_cipher, _keys())).decrypt(stored.encode()).decode()
    except InvalidToken:
        raise UnreadableSecretError from None


def needs_fallback(stored: str) -> bool:
    """Whether SECRET_KEY alone fails to decrypt a stored secret."""
    try:
        _cipher(settings.SECRET_KEY).decrypt(stored.encode())
    except InvalidToken:
        return True
    return False


def digests(text: str | bytes, *, salt: str) -> list[str]:
    """A keyed digest under each key. Give out or store the first, and accept any of them."""
    return [salted_hmac(salt, text, secret=key, algorithm="sha256").hexdigest() for key in _keys()]


def _keys() -> list[str]:
    return [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]


def _cipher(secret_key: str) -> Fernet:
    key = salted_hmac("nextbag.encryption", "", secret=secret_key, algorithm="sha256")
    return Fernet(urlsafe_b64encode(key.digest()))


class EncryptedTextField(models.TextField[str, str]):
    """Text that is plain in Python and encrypted in the database. Empty text is stored as it is.

    A query can't search it. Loading a value that no key opens raises UnreadableSecretError, so
    keep the field off rows that other work must be able to load.
    """

    def get_prep_value(self, value: Any) -> Any:
        text = super().get_prep_value(value)
        return text and encrypt(text)

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return value and decrypt(value)


class DisposableSecretField(EncryptedTextField):
    """An encrypted, short-lived secret that can be made again. If no key opens it, it is empty."""

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        try:
            return super().from_db_value(value)
        except UnreadableSecretError:
            return ""
