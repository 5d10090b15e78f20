"""Carrying a request out once, however often a browser or an API client sends it."""

from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models.functions import Now

from billing.ops.models import RequestKey

KEPT_FOR = timedelta(days=30)


class KeyReusedError(Exception):
    """The key belongs to a request with other contents."""


def once(*, scope: str, key: str, contents: str, action: Callable[[], Any]) -> tuple[Any, bool]:
    """Run an action once for a key. Returns its JSON answer, and whether this is a repeat.

    The key commits with whatever the action writes, so the action can't call the provider. One that
    raises leaves the key unused. A simultaneous repeat waits for the first to end.
    """
    fingerprint = sha256(contents.encode(errors="surrogatepass")).hexdigest()
    row = RequestKey(scope=scope, key=key, fingerprint=fingerprint)
    try:
        with transaction.atomic():
            row.save()
            row.answer = action()
            row.save(update_fields=["answer"])
        return row.answer, False
    except IntegrityError:
        if row.pk:  # the key was new, and this comes from the action
            raise
    earlier = RequestKey.objects.get(scope=scope, key=key)
    if earlier.fingerprint != fingerprint:
        raise KeyReusedError
    return earlier.answer, True


def answer_to(*, scope: str, key: str) -> Any:
    """Return the answer of the request that used a key, or None if none has."""
    return RequestKey.objects.filter(scope=scope, key=key).values_list("answer", flat=True).first()


def forget_old() -> None:
    RequestKey.objects.filter(created_at__lt=Now() - KEPT_FOR).delete()
