"""Hides or encrypts the token in each web address of a text. With it, a link needs no sign-in.

The words around a token stay as they are, so that staff can read them and erasure can find them.
"""

import re
from collections.abc import Callable
from typing import Any

from django.db import models

from billing.ops import encryption

ADDRESS = re.compile(r"(https?://[^/\s]+)(\S*)")
# Longer than any public id, and shorter than any signature.
TOKEN = re.compile(r"[^/?&=#]{32,}")


def hidden(text: str) -> str:
    return str(_each_token(text, lambda _: "[hidden]"))


def encrypted(value: Any) -> Any:
    """Encrypt the links' tokens in text, or in JSON with text in it."""
    # Without its padding, an encrypted token is itself one token.
    return _each_token(value, lambda token: encryption.encrypt(token).rstrip("="))


def decrypted(value: Any) -> Any:
    """Decrypt the links' tokens. One that no key opens stays encrypted: its link has ended too."""

    def decrypt(token: str) -> str:
        try:
            return encryption.decrypt(token + "=" * (-len(token) % 4))
        except encryption.UnreadableSecretError:
            return token

    return _each_token(value, decrypt)


def _each_token(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _each_token(inner, change) for name, inner in value.items()}
    if isinstance(value, list):
        return [_each_token(inner, change) for inner in value]
    if isinstance(value, str):
        return ADDRESS.sub(lambda url: url[1] + TOKEN.sub(lambda t: change(t[0]), url[2]), value)
    return value


class TextWithLinksField(models.TextField[str, str]):
    """Text whose links' tokens are encrypted in the database."""

    def get_prep_value(self, value: Any) -> Any:
        return encrypted(super().get_prep_value(value))

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return decrypted(value)


class JSONWithLinksField(models.JSONField):
    """JSON whose links' tokens are encrypted in the database."""

    def get_prep_value(self, value: Any) -> Any:
        return encrypted(super().get_prep_value(value))

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return decrypted(super().from_db_value(value, expression, connection))
