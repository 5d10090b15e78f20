"""Settings for tools that need no shop: help, makemigrations, mypy and the tests.

The database is a socket that does not exist and the provider is a port that nothing can listen
on, so whatever the shell has exported, nothing real can be reached from here.
"""

import os
import warnings
from unittest import mock

PLACEHOLDERS = {
    "DATABASE_URL": "postgres://nobody@/nextbag?host=/nonexistent",
    "SECRET_KEY": "not-a-secret-since-these-settings-never-serve-a-real-shop",
    "SITE_URL": "http://testserver",
    "STRIPE_SECRET_KEY": "sk_test_sandbox",
    "STRIPE_API_BASE": "http://127.0.0.1:0",
    "STRIPE_WEBHOOK_SECRET": "whsec_test",
    "EMAIL_URL": "memorymail://",
    "DEFAULT_FROM_EMAIL": "hello@example.com",
}

with mock.patch.dict(os.environ, PLACEHOLDERS, clear=True):
    from config.settings import *  # noqa: F403
    from config.settings import DATABASES

# A pool would wait for the database to appear; a plain connection fails at once.
del DATABASES["default"]["OPTIONS"]["pool"]
warnings.filterwarnings("ignore", "Got an error checking a consistent migration history")
