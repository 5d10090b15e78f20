"""Makes the shop's first owner, by asking at a terminal or from what was given."""

import os
import sys
from collections.abc import Callable
from functools import partial
from getpass import getpass

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import EmailField

from billing.ops import audit
from billing.ops.audit import Actor
from billing.ops.models import Shop, User
from config.deploys.doctor import Finding

# Not an option: others on the host can read a command line, and the shell keeps it.
PASSWORD_VARIABLE = "NEXTBAG_OWNER_PASSWORD"
UNATTENDED = f"Run this at a terminal, or give --owner EMAIL and set {PASSWORD_VARIABLE}."


def ensure(*, email: str, actor: Actor) -> Finding:
    """Make an owner unless there is one. An owner's password is never changed here."""
    owners = User.objects.filter(is_superuser=True, is_staff=True, is_active=True).order_by("id")
    if known := list(owners.values_list("email", flat=True)):
        found = f"The shop belongs to {', '.join(known)}."
        if email and email.strip().lower() not in known:
            found += f" No account was made for {email}: an owner can add one in the admin."
        return Finding("owner", found)

    password = os.environ.get(PASSWORD_VARIABLE, "")
    if not (email and password) and not sys.stdin.isatty():
        return Finding("owner", "The shop has no owner.", UNATTENDED)
    try:
        email = _answer(email, lambda: input("The owner's email address: "), _checked_email)
        password = _answer(password, _ask_password, partial(_checked_password, email))
    except ValidationError as error:
        mend = f"Correct --owner or {PASSWORD_VARIABLE}."
        return Finding("owner", f"No owner was made. {' '.join(error.messages)}", mend)
    except EOFError:
        return Finding("owner", "The shop has no owner.", UNATTENDED)
    with transaction.atomic():
        User.objects.create_superuser(email, password)
        audit.record(actor, "owner_made", Shop.load(), email=email)
    return Finding("owner", f"Made the account {email}.")


def _answer(given: str, ask: Callable[[], str], checked: Callable[[str], str]) -> str:
    """The given value, which must pass the check, or else one that is asked for until it does."""
    if given:
        return checked(given)
    while True:
        try:
            return checked(ask())
        except ValidationError as error:
            sys.stderr.write(f"{' '.join(error.messages)}\n")


def _ask_password() -> str:
    password = getpass("A password for the admin: ")
    if password != getpass("The same again: "):
        raise ValidationError("The two passwords differ.")
    return password


def _checked_email(typed: str) -> str:
    email = str(EmailField(max_length=254).clean(typed)).lower()
    if User.objects.filter(email=email).exists():
        raise ValidationError(f"{email} has an account already, which is not an active owner's.")
    return email


def _checked_password(email: str, password: str) -> str:
    validate_password(password, User(email=email))
    return password
