"""Going ahead in the renewal window, for a reason that is kept."""

import json

from django.core.management.base import CommandError, CommandParser
from django.db import connection

from billing.ops import clock
from config.deploys import window
from config.management.reporting import command_line_actor

LONGEST_REASON = 500

# Not `audit.record`: the new version's model may have a column that the table has yet to get.
RECORD = """
INSERT INTO ops_auditentry (at, actor_kind, actor, action, subject, reason, details)
VALUES (%s, %s, %s, %s, 'shop', %s, %s)
"""


def add_option(parser: CommandParser) -> None:
    parser.add_argument(
        "--emergency",
        metavar="REASON",
        help="go ahead even in the renewal window; the reason is kept in the audit trail",
    )


def checked_reason(typed: str | None) -> str | None:
    if typed is None:
        return None
    reason = " ".join(typed.split())
    if not any(character.isalnum() for character in reason):
        raise CommandError("--emergency needs a reason: say what cannot wait.")
    if len(reason) > LONGEST_REASON or not reason.isprintable():
        raise CommandError(f"Give a reason of up to {LONGEST_REASON} printable characters.")
    return reason


def record(action: str, reason: str, **details: object) -> bool:
    """Put an emergency in the audit trail. Returns False if there is no shop yet to have one."""
    if not window.has_shop():
        return False
    actor = command_line_actor()
    with connection.cursor() as cursor:
        cursor.execute(
            RECORD, [clock.now(), actor.kind, actor.name, action, reason, json.dumps(details)]
        )
    return True
