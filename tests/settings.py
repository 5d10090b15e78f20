"""Settings for the tests. tests/conftest.py fills in the database and the sandbox's address."""

from config.offline import *  # noqa: F403

ALLOWED_HOSTS = ["testserver", "localhost", "127.0.0.1"]
PROVIDER_RATE = PROVIDER_ENDPOINT_RATE = 10_000
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or every test client would index all static files first
