"""Who is calling. Any Google account can get a token for any audience, so the email decides."""

import time
from functools import lru_cache

import requests
from django.conf import settings
from google.auth import exceptions, jwt

GOOGLES_CERTIFICATES = "https://www.googleapis.com/oauth2/v1/certs"
ISSUERS = ("https://accounts.google.com", "accounts.google.com")
CACHE_SECONDS = 300
SKEW_SECONDS = 10


@lru_cache(maxsize=1)
def _certificates(url: str, _period: float) -> dict[str, str]:
    response = requests.get(url, timeout=5)
    response.raise_for_status()
    return dict(response.json())


def objection(authorization: str) -> str | None:
    """Why the header is not our caller's, in words that repeat none of it."""
    scheme, _space, token = authorization.partition(" ")
    if scheme.lower() != "bearer":
        return "no token"
    emulator = settings.RETENTION_TASKS_EMULATOR
    url = f"{emulator}/certs" if emulator else GOOGLES_CERTIFICATES
    certificates = _certificates(url, time.monotonic() // CACHE_SECONDS)
    try:
        claims = jwt.decode(token, certificates, clock_skew_in_seconds=SKEW_SECONDS)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, RecursionError, exceptions.GoogleAuthError):
        return "not signed by Google, or expired"
    checks = {
        "wrong issuer": claims.get("iss") in ISSUERS,
        "wrong audience": claims.get("aud") == settings.RETENTION_TASKS_URL,
        "wrong caller": claims.get("email") == settings.RETENTION_TASKS_CALLER,
        "unverified email": claims.get("email_verified") is True,
    }
    return next((fault for fault, passed in checks.items() if not passed), None)
