import pytest

from tests.alerts.servers import smtp, webhook  # noqa: F401


@pytest.fixture
def mail_files(settings, tmp_path):
    """Mail as it is with no EMAIL_URL."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = str(tmp_path)
    settings.RETENTION_ALERT_EMAIL = "operator@example.com"
