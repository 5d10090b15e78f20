"""Read settings from the environment, and name everything that is wrong with it at once."""

import os
import re
from collections.abc import Callable
from email.utils import parseaddr
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import environ

from config.env import mail_settings

T = TypeVar("T")

REQUIRED = {
    "DATABASE_URL": "such as postgres://user:password@host/nextbag",
    "SECRET_KEY": "50 or more random characters, which sign cookies and links",
    "SITE_URL": "the shop's public address, such as https://shop.example.com",
    "STRIPE_SECRET_KEY": "the API key from Stripe's dashboard, sk_... or rk_...",
    "EMAIL_URL": "such as smtp+tls://user:password@host:587 or anymail://postmark",
    "DEFAULT_FROM_EMAIL": "the sender of the shop's mail, such as hello@example.com",
}
SANDBOX_KEY_PREFIX = "sk_test_sandbox"


def refuse_to_start(*problems: str) -> NoReturn:
    # Django would show ImproperlyConfigured as a traceback, or hide it until much later.
    lines = "".join(f"\n  - {problem}" for problem in problems)
    raise SystemExit(f"Nextbag cannot start until its environment is mended:{lines}")


class Environment:
    """The process's variables, and what is wrong with those that have been read."""

    def __init__(self) -> None:
        self.variables = {name: value.strip() for name, value in os.environ.items()}
        self.problems = [
            f"{name} is not set: {hint}" for name, hint in REQUIRED.items() if not self.text(name)
        ]

    def text(self, name: str, default: str = "") -> str:
        return self.variables.get(name) or default

    def items(self, name: str) -> list[str]:
        return [item.strip() for item in self.text(name).split(",") if item.strip()]

    def flag(self, name: str) -> bool:
        return bool(environ.Env.parse_value(self.text(name, "false"), bool))

    def number(self, name: str, default: int, *, least: int = 1, most: int = 1_000_000) -> int:
        def parse(text: str) -> int:
            if not least <= int(text) <= most:
                raise ValueError
            return int(text)

        return self._parsed(name, parse, default, f"a whole number from {least} to {most}")

    def address(self, name: str) -> str:
        def parse(text: str) -> str:
            parts = urlsplit(text)
            if parts.scheme not in {"http", "https"} or not parts.hostname:
                raise ValueError
            return text.rstrip("/")

        return self._parsed(name, parse, "", "an address that starts with http:// or https://")

    def database(self, name: str) -> dict[str, Any]:
        def parse(text: str) -> dict[str, Any]:
            if urlsplit(text).scheme not in {"postgres", "postgresql"}:
                raise ValueError
            return dict(environ.Env.db_url_config(text))

        return self._parsed(name, parse, {}, f"a PostgreSQL address, {REQUIRED['DATABASE_URL']}")

    def mail(self, name: str) -> dict[str, Any]:
        expected = f"a mail server or an Anymail provider, {REQUIRED['EMAIL_URL']}"
        return self._parsed(name, mail_settings.parse, {}, expected)

    def sender(self, name: str) -> str:
        def parse(text: str) -> str:
            if not re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(text)[1]):
                raise ValueError
            return text

        return self._parsed(name, parse, "", "an email address, such as hello@example.com")

    def under(self, prefix: str) -> dict[str, str]:
        """The variables whose names start with `prefix`, by the rest of their names."""
        found = self.variables.items()
        return {k.removeprefix(prefix): v for k, v in found if k.startswith(prefix) and v}

    def _parsed(self, name: str, parse: Callable[[str], T], default: T, expected: str) -> T:
        if not self.text(name):
            return default
        try:
            return parse(self.text(name))
        except ValueError:
            # The value itself is left out: it may hold a password.
            self.problems.append(f"{name} must be {expected}")
            return default
