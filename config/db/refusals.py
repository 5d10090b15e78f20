"""Finds out in a few seconds why the database can't be used, and says how to mend it.

Django's pool hides the reason: it tries again and again, and then reports only that time ran out.
Nothing here needs Django's apps, so a command can ask before it loads them.
"""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from psycopg import errors

# Our time-outs are start-up options. A pooler that lets us in has dropped them.
OPTIONS_ARRIVED = "SELECT source = 'client' FROM pg_settings WHERE name = 'lock_timeout'"


@dataclass(frozen=True)
class Refusal:
    reason: str
    mend: str
    # True if it may end with nobody's help, as an outage does.
    passing: bool = False

    def __str__(self) -> str:
        return f"{self.reason}\n{self.mend}"


POOLED = Refusal(
    "DATABASE_URL names a connection pooler, such as PgBouncer, which can't carry Nextbag's "
    "time-outs and prepared statements.",
    "Use the database's direct address. At Neon that is the host without -pooler; at Supabase, "
    "the direct connection.",
)
SILENT = Refusal(
    "The database did not answer in time.",
    "Check the host and port in DATABASE_URL, and any firewall on the way. For a server that is "
    "slow to wake, add ?connect_timeout=15 to the address.",
    passing=True,
)
TLS_REQUIRED = Refusal(
    "The database may take only encrypted connections.",
    "Set sslmode=require in DATABASE_URL. If that fails too, let this host in, in pg_hba.conf.",
)
UNKNOWN = Refusal(
    "The database could not be reached.", "Check the server, and DATABASE_URL.", passing=True
)
# A failed connection has no error code, only text. The first pattern that matches wins.
BY_MESSAGE = {
    r"unsupported startup parameter": POOLED,
    r"authentication failed|no password supplied": Refusal(
        "The database refused the user name or the password.",
        "Correct them in DATABASE_URL. In a password, write @ : / # ? and % as %40 %3A %2F %23 "
        "%3F and %25.",
    ),
    r'role ".*" (does not exist|is not permitted to log in)': Refusal(
        "The database has no such user, or does not let it log in.",
        "Correct the user in DATABASE_URL, or create it with LOGIN.",
    ),
    r'database ".*" does not exist|no such database': Refusal(
        "The server has no database of that name.",
        "Create it with `createdb`, or correct the name at the end of DATABASE_URL.",
    ),
    r"permission denied for database": Refusal(
        "The user may not connect to that database.", "Make the user its owner."
    ),
    r"too many (clients|connections)|connection slots are reserved": Refusal(
        "The database has too many connections already.",
        "Close some, or raise max_connections or the CONNECTION LIMIT.",
        passing=True,
    ),
    r"the database system is": Refusal(
        "The database is starting or stopping.", "Try again in a moment.", passing=True
    ),
    r"SSL( connection is)? required|connection is insecure": TLS_REQUIRED,
    r"pg_hba\.conf": Refusal(
        "The database's access rules do not let this host and user in.",
        "Allow them in pg_hba.conf, or in your provider's list of allowed addresses.",
    ),
    r"server does not support SSL": Refusal(
        "DATABASE_URL asks for TLS, which the database does not offer.",
        "Turn on ssl at the server or, on a private network, take sslmode out of the address.",
    ),
    r"certificate": Refusal(
        "A TLS certificate is missing, or was not accepted.",
        "Check the host's name, sslrootcert and sslcert in DATABASE_URL.",
    ),
    r"invalid .*(option|value)|unrecognized configuration parameter": Refusal(
        "DATABASE_URL has an option that PostgreSQL does not accept.",
        "Correct what follows the ? in the address.",
    ),
    # A container's name is unknown for as long as the container is down.
    r"failed to resolve host|could not translate host name|idna": Refusal(
        "The database's host name is not known.", "Correct the host in DATABASE_URL.", passing=True
    ),
    r"Connection refused|No such file or directory": Refusal(
        "Nothing is listening at the database's address.",
        "Start PostgreSQL, or correct DATABASE_URL.",
        passing=True,
    ),
    r"timeout expired": SILENT,
}


Answer = Callable[[], Refusal | None]
_asked_ahead: list[Answer] = []


def find() -> Refusal | None:
    """Why the database can't be used, or None if it can. Connects once, outside the pool."""
    return (_asked_ahead.pop() if _asked_ahead else _ask())()


def ask_ahead() -> None:
    """Start the next `find` now, so that its wait passes while Django loads."""
    _asked_ahead.append(_ask())


def _ask() -> Answer:
    try:
        params = connection.get_connection_params()
        patience = int(params["connect_timeout"])
    except (ImproperlyConfigured, ValueError):
        return lambda: Refusal(
            "DATABASE_URL lacks the database's name, or a whole number for connect_timeout.",
            "Write it as postgres://user:password@host/nextbag",
        )
    # connect_timeout covers neither the name's look-up nor the query, and it starts again for
    # each address of a host. So a thread connects, and we stop waiting for it a second later.
    deadline = time.monotonic() + patience + 1
    results: list[Refusal | None] = []
    attempt = threading.Thread(target=lambda: results.append(_try(params)), daemon=True)
    attempt.start()

    def answer() -> Refusal | None:
        attempt.join(deadline - time.monotonic() if patience > 0 else None)
        return results[0] if results else SILENT

    return answer


def behind(error: BaseException) -> Refusal | None:
    """Explain an error that ended a command. Returns None if the fault may be in our code."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, psycopg.Error):
        cause = cause.__cause__ or cause.__context__
    said = str(cause).partition("\n")[0]
    match cause:
        case errors.InsufficientPrivilege() | errors.ReadOnlySqlTransaction():
            return Refusal(
                f"The database does not let this user do that. ({said})",
                "Make the user the database's owner, and name the primary server, not a replica.",
            )
        case errors.UndefinedTable() | errors.UndefinedColumn():
            return Refusal(
                f"The database is not set up for this release. ({said})",
                "Run `nextbag setup` on a new database, or `nextbag migrate` after an upgrade.",
            )
        case psycopg.OperationalError():
            return find() or Refusal(
                f"The database broke off the command. ({said})", "Run it again.", passing=True
            )
    return None


def _try(params: dict[str, Any]) -> Refusal | None:
    try:
        with psycopg.connect(**params) as plain:
            [(direct,)] = plain.execute(OPTIONS_ARRIVED)
    except (psycopg.Error, UnicodeError) as error:
        return _explain(str(error), encrypting=params.get("sslmode") != "disable")
    return None if direct else POOLED


def _explain(message: str, *, encrypting: bool) -> Refusal:
    known = (refusal for pattern, refusal in BY_MESSAGE.items() if re.search(pattern, message))
    refusal = next(known, UNKNOWN)
    if "no pg_hba.conf entry" in message and not encrypting:
        refusal = TLS_REQUIRED
    said = " ".join(message.partition("\n")[0].removeprefix("connection failed:").split())
    return Refusal(f"{refusal.reason} ({said})", refusal.mend, refusal.passing)
