"""The one way out for mail, so that erasure can find whatever was kept of it."""

import shutil
from email.utils import make_msgid
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils import timezone

_BACKEND = "django.core.mail.backends.{}.EmailBackend"


def leaves_the_machine() -> bool:
    return _BACKEND.format("smtp") == settings.EMAIL_BACKEND


def send(to: str, subject: str, body: str) -> bool:
    """Whether a mail server took it. An SMTP error may name the address: never store or log it."""
    headers = {
        "Auto-Submitted": "auto-generated",
        "Message-ID": make_msgid(domain=settings.DEFAULT_FROM_EMAIL.rpartition("@")[2]),
    }
    message = EmailMessage(" ".join(subject.split()), body, to=[to], headers=headers)
    if _BACKEND.format("filebased") == settings.EMAIL_BACKEND:
        _folder(to).mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{timezone.localtime():%Y%m%d-%H%M%S-%f}-{uuid4().hex[:8]}.eml"
        (_folder(to) / name).write_bytes(message.message().as_bytes())
    else:
        message.send()
    return leaves_the_machine()


def forget(address: str) -> None:
    if _folder(address).exists():
        shutil.rmtree(_folder(address))


def _folder(address: str) -> Path:
    # Files from before EMAIL_URL was set are still under the home.
    root = getattr(settings, "EMAIL_FILE_PATH", "") or Path(settings.RETENTION_HOME) / "mail"
    return Path(root) / sha256(address.lower().encode()).hexdigest()[:32]
