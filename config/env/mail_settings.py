"""EMAIL_URL names a mail server, or one of Anymail's providers."""

import re
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

import environ

ANYMAIL_PREFIX = "anymail.backends."
USUAL_PORTS = {"smtp": 25, "smtps": 587, "smtp+tls": 587, "smtp+ssl": 465}


def parse(url: str) -> dict[str, Any]:
    """Turn an EMAIL_URL into Django's settings, or raise ValueError."""
    parts = urlsplit(url)
    if parts.scheme == "anymail":
        backend = ANYMAIL_PREFIX + parts.netloc
        if not parts.netloc.isidentifier() or not find_spec(backend):
            raise ValueError
        return {"EMAIL_BACKEND": f"{backend}.EmailBackend"}
    if parts.scheme not in environ.Env.EMAIL_SCHEMES:
        raise ValueError
    found = dict(environ.Env.email_url_config(url))
    if parts.scheme in USUAL_PORTS:
        if not parts.hostname:
            raise ValueError
        found["EMAIL_PORT"] = parts.port or USUAL_PORTS[parts.scheme]
    return found


def provider_problem(backend: str) -> str:
    """Why this Anymail provider can't send, which Anymail would say only at the first email."""
    if not backend.startswith(ANYMAIL_PREFIX):
        return ""
    from anymail.backends.base_requests import AnymailRequestsBackend
    from django.core.exceptions import ImproperlyConfigured
    from django.core.mail import get_connection

    try:
        # Only these take our time-out, and need no further package.
        if isinstance(get_connection(), AnymailRequestsBackend):
            return ""
    except ImproperlyConfigured as error:
        if wanted := re.search(r"\bANYMAIL_[A-Z_]+", str(error)):
            return f"{wanted[0]} is not set: the provider in EMAIL_URL needs it"
    except (ImportError, AttributeError):
        pass
    return "EMAIL_URL names a provider that Nextbag can reach only by SMTP: use its SMTP address"
