"""Carrying a request out once, however often a browser or an API client sends it."""

from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.db import transaction
from django.db.models.functions import Now

from billing.ops.models import RequestKey

KEPT_FOR = timedelta(days=30)


class KeyReusedError(Exception):
    """The key belongs to a request with other contents."""


@transaction.atomic
def once(*, scope: str, key: str, contents: str, action: Callable[[], Any]) -> tuple[Any, bool]:
    """Run an action once for a key. Returns its JSON answer, and whether this is a repeat.

    The key commits with whatever the action writes, so the action can't call the provider. One that
    raises leaves the key unused. A simultaneous repeat waits for the first to end.
    """
    fingerprint = sha256(contents.encode(errors="surrogatepass")).hexdigest()
    row, new = RequestKey.objects.get_or_create(
        scope=scope, key=key, defaults={"fingerprint": fingerprint}
    )
    if row.fingerprint != fingerprint:
        raise KeyReusedError
    if new:
        row.answer = action()
        row.save(update_fields=["answer"])
    return row.answer, not new


def forget_old() -> None:
    RequestKey.objects.filter(created_at__lt=Now() - KEPT_FOR).delete()
