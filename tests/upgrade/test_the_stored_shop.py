"""The stored shop is worth testing against: it is complete, up to date, and all made up."""

import lzma
import re
from fnmatch import fnmatch

# Each kind of row, as its table and a test of one row.
KINDS = {
    "a prepaid term": ("subscriptions_subscription", lambda row: row["term_boxes"] > 1),
    "a prepaid box still owed": ("fulfillment_shipment", lambda row: row["state"] == "owed"),
    "a redeemed gift": ("subscriptions_gift", lambda row: row["subscription_id"]),
    "a paid gift that waits": (
        "subscriptions_gift",
        lambda row: row["invoice_id"] and row["letters"] and not row["subscription_id"],
    ),
    "a live import": ("subscriptions_arrival", lambda row: row["live_at"]),
    "an import not yet live": ("subscriptions_arrival", lambda row: not row["live_at"]),
    "an unknown attempt": (
        "billing_attempt",
        lambda row: row["state"] == "unknown" and row["stripe_intent_id"],
    ),
    "an open checkout": ("billing_checkout", lambda row: row["state"] == "open"),
    "a refund": ("billing_refund", lambda row: row["state"] == "succeeded"),
    "an unknown refund": ("billing_refund", lambda row: row["state"] == "unknown"),
    "an open dispute": ("billing_dispute", lambda row: row["status"] == "needs_response"),
    "a dispute that was won": ("billing_dispute", lambda row: row["status"] == "won"),
    "a closed month": ("billing_monthclose", lambda row: row["closed_at"]),
    "a second factor": ("mfa_authenticator", lambda row: row["type"] == "totp"),
    "recovery codes": ("mfa_authenticator", lambda row: row["type"] == "recovery_codes"),
}


def test_it_has_every_kind_of_row(upgrade):
    rows = upgrade.rows_before

    assert [
        kind for kind, (table, is_one) in KINDS.items() if not any(map(is_one, rows[table]))
    ] == []


def test_it_has_rows_in_every_table_or_says_why_not(release, upgrade):
    empty = [table for table, found in upgrade.rows_before.items() if not found]
    excused = [name for name, reason in release.about["empty_tables"].items() if reason]

    assert [table for table in empty if not any(fnmatch(table, name) for name in excused)] == []
    assert [name for name in excused if not any(fnmatch(table, name) for table in empty)] == []


def test_it_was_made_by_the_story_beside_it(release):
    assert release.story_digest == release.record["story_digest"], (
        "A story runs on its release's code, so its imports stay as they are when modules move. "
        f"If you meant to change it, run: python -m tests.upgrade.make {release}"
    )


def test_it_names_no_real_mailbox_and_no_folder(release):
    text = "".join(lzma.decompress(f.read_bytes()).decode() for f in release.folder.glob("*.xz"))

    domains = set(re.findall(r"\w(?:@|%40)([\w-]+(?:\.[\w-]+)+)", text))

    assert {name for name in domains if not name.endswith(".invalid")} == {"example.com"}
    assert re.findall(r"(?<![\w/])/(?:home|root|Users|tmp|var|usr|opt)/\S*", text) == []
