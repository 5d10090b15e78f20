"""Tell, without loading Django, whether `migrate` could have anything new to do."""

import hashlib
from importlib.metadata import distributions
from pathlib import Path

OLDEST_VERSION = 15  # of PostgreSQL
ROOT = Path(__file__).resolve().parents[2]


def fingerprint() -> str:
    """A digest that changes with any migration, installed app or package version."""
    sources = [ROOT / "config/settings.py", *sorted(ROOT.glob("config/**/*migrate.py"))]
    for package in ["billing", "config", "fulfillment", "subscriptions"]:
        sources += sorted((ROOT / package).glob("**/migrations/*.py"))
    digest = hashlib.sha256()
    for source in sources:
        digest.update(source.name.encode() + source.read_bytes())
    digest.update(repr(sorted({(each.name, each.version) for each in distributions()})).encode())
    return digest.hexdigest()[:16]
