"""Settings for signing in: staff by password and second factor, customers by emailed code."""

AUTH_USER_MODEL = "ops.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ["UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword"]
]
SESSION_ENGINE = "billing.ops.sessions"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTHENTICATION_BACKENDS = [
    "django.contrib.auth.backends.ModelBackend",
    "subscriptions.accounts.CodeBackend",
]

# Customers sign in by code. None of allauth's URLs is included:
# see subscriptions/portal/signing_in/sign_in.py
ACCOUNT_ADAPTER = "billing.ops.allauth_bridge.AccountAdapter"
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*"]
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_LOGIN_BY_CODE_TIMEOUT = 600
ACCOUNT_LOGIN_BY_CODE_MAX_ATTEMPTS = 3
# allauth would count a stranger's failures against their victim:
# see billing/ops/web/sign_in_limits.py
ACCOUNT_RATE_LIMITS = False
SECOND_FACTOR_REQUIRED = True
MFA_ADAPTER = "billing.ops.second_factor.Adapter"
MFA_TOTP_ISSUER = "Nextbag"
MFA_TOTP_TOLERANCE = 1
