"""The demo's mail goes into a Maildir, which the inbox page reads."""

import os
import re
import secrets
import time
from collections.abc import Sequence
from email import message_from_bytes, policy
from email.message import EmailMessage as ParsedMessage
from pathlib import Path

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from config.demo.folder import DemoFolder


class MaildirBackend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        # mailbox.Maildir names files from a counter that threads share, and not in order of time.
        for part in ["", "tmp", "new", "cur"]:
            (_maildir() / part).mkdir(mode=0o700, exist_ok=True)
        for message in email_messages:
            key = f"{time.time_ns()}-{secrets.token_hex(4)}"
            (_maildir() / "tmp" / key).write_bytes(message.message().as_bytes())
            (_maildir() / "tmp" / key).rename(_maildir() / "new" / key)
        return len(email_messages)


def keys(*, recipient: str = "") -> list[str]:
    """List the messages, newest first. With `recipient`, only those whose To line contains it."""
    folder = _maildir() / "new"
    found = sorted(os.listdir(folder), reverse=True) if folder.exists() else []
    if not recipient:
        return found
    return [key for key in found if recipient.lower() in _to_line(folder / key).lower()]


def read(key: str) -> ParsedMessage:
    return message_from_bytes((_maildir() / "new" / key).read_bytes(), policy=policy.default)


def _to_line(file: Path) -> str:
    # Far quicker than parsing each of thousands of messages.
    match = re.search(rb"^To:(.*(?:\n[ \t].*)*)", file.read_bytes(), re.MULTILINE)
    return match[1].decode(errors="replace") if match else ""


def _maildir() -> Path:
    return DemoFolder.locate().mail
