"""Why an email or an alert was not sent, in words that are safe to store and to log."""

import re

MOST_CHARACTERS = 400
ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}(?:@|%40)[\w.-]*\w")
# It could be the link in an email, which works with no sign-in.
LINK = re.compile(r"(https?:\\?/\\?/[\w.:-]+)\S*")


class NotSentError(Exception):
    """A message did not go. The trouble is ours or the server's, so it is worth trying again."""


class RefusedError(NotSentError):
    """The server takes our mail, but will not take any for this address."""

    # The public id of the customer whom the email was for, if it was for one.
    customer = ""

    def __init__(self, status: str, *, to: str, subject: str) -> None:
        super().__init__(f"The mail server refused the address ({status}).")
        self.status, self.to, self.subject = status, to, subject


def without_addresses(text: str, *, to: str) -> str:
    """Take addresses out of a server's reply, and the recipient's name even with no domain."""
    mailbox = re.escape(to.rpartition("@")[0])
    text = ADDRESS.sub("[address]", text[: 10 * MOST_CHARACTERS])
    return (
        re.sub(rf"(?<![\w\[]){mailbox}(?!\w)", "[address]", text, flags=re.I) if mailbox else text
    )


def not_sent(words: str, *, to: str) -> NotSentError:
    safe = LINK.sub(r"\1", without_addresses(" ".join(words.split()), to=to))
    return NotSentError(safe[:MOST_CHARACTERS])
