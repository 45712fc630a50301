"""The settings of sign-in, and of serving over HTTPS."""

from typing import Any

from django.utils.crypto import salted_hmac

HOUR = 60 * 60
DAY = 24 * HOUR


def cache_key(key: str, _prefix: str, _version: int) -> str:
    """The limits count by email and IP address, and neither belongs in the database."""
    return salted_hmac("cache key", key, algorithm="sha256").hexdigest()


SIGN_IN: dict[str, Any] = {
    "AUTHENTICATION_BACKENDS": ["retention_console.signin.backends.Backend"],
    "LOGIN_URL": "account_login",
    "LOGIN_REDIRECT_URL": "admin:index",
    "LOGOUT_REDIRECT_URL": "account_login",
    "SESSION_ENGINE": "retention.accounts.sessions",
    "SESSION_COOKIE_AGE": 12 * HOUR,
    "LANGUAGE_COOKIE_AGE": 365 * DAY,
    "PASSWORD_RESET_TIMEOUT": 3 * DAY,
    "ACCOUNT_ADAPTER": "retention_console.signin.adapters.AccountAdapter",
    "ACCOUNT_LOGIN_METHODS": {"email"},
    "ACCOUNT_SIGNUP_FIELDS": ["email*", "password1*"],
    "ACCOUNT_USER_MODEL_USERNAME_FIELD": None,
    "ACCOUNT_SESSION_REMEMBER": True,
    "ACCOUNT_LOGOUT_REDIRECT_URL": "account_login",
    # The invitation proves the address, so allauth's own table of addresses stays empty.
    "ACCOUNT_EMAIL_VERIFICATION": "none",
    "ACCOUNT_RATE_LIMITS": {
        "login_failed": "10/m/ip,5/15m/key",
        "reset_password": "20/m/ip,3/15m/key",
    },
    "MFA_ADAPTER": "retention_console.signin.adapters.SecondFactorAdapter",
    "MFA_SUPPORTED_TYPES": ["totp", "recovery_codes"],
    "MFA_TOTP_ISSUER": "Retention Console",
    "MFA_TOTP_TOLERANCE": 1,
    "CACHES": {
        "default": {
            "BACKEND": "django.core.cache.backends.db.DatabaseCache",
            "LOCATION": "sign_in_limits",
            "KEY_FUNCTION": cache_key,
            # At Django's 300, a burst of other attempts would push a lockout out.
            "OPTIONS": {"MAX_ENTRIES": 100_000},
        }
    },
}

# One proxy in front ends TLS, and says so.
HTTPS: dict[str, Any] = {
    "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https"),
    "ALLAUTH_TRUSTED_PROXY_COUNT": 1,
    "SECURE_SSL_REDIRECT": True,
    "SECURE_HSTS_SECONDS": 365 * DAY,
    "SECURE_HSTS_INCLUDE_SUBDOMAINS": True,
    "SECURE_HSTS_PRELOAD": True,
    "SESSION_COOKIE_SECURE": True,
    "CSRF_COOKIE_SECURE": True,
    "LANGUAGE_COOKIE_SECURE": True,
}
