import pytest
from firebase_admin import _token_gen, _user_mgt
from google.auth.credentials import AnonymousCredentials

from retention.accounts import firebase
from tests.alerts.servers import smtp  # noqa: F401
from tests.withdrawal.servers import PROJECT, Services


@pytest.fixture(autouse=True)
def _own_mail(db, settings, tmp_path):
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = str(tmp_path / "mail")
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def services(settings, monkeypatch):
    """Not Firebase's emulator mode, which would skip the signatures."""
    with Services() as running:
        settings.RETENTION_FIREBASE_PROJECT = PROJECT
        settings.RETENTION_STRIPE_KEY, settings.RETENTION_STRIPE_URL = "sk_test_fake", running.url
        monkeypatch.setattr(firebase, "_credentials", AnonymousCredentials)
        monkeypatch.setattr(_token_gen, "ID_TOKEN_CERT_URI", f"{running.url}/certificates")
        monkeypatch.setattr(_user_mgt.UserManager, "ID_TOOLKIT_URL", f"{running.url}/v1")
        yield running
        firebase._app.cache_clear()
