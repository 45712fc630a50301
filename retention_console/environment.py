"""Reads settings from the environment. A refusal never repeats a value that may hold a secret."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from retention.errors import Refused
from retention_console.home import absolute
from retention_console.postgres import Cluster

# The hold gate is only right under READ COMMITTED, and JIT only slows our short statements.
# Cursors are read to the end: planned for their first rows, they would walk a whole table by id.
SESSION_OPTIONS = (
    r"-c default_transaction_isolation=read\ committed -c jit=off -c cursor_tuple_fraction=1"
)
DEMO_HONOURS = ("DEBUG", "RETENTION_RELEASE_DELAY_MINUTES")


class Environment:
    """The process's variables, less the empty ones. The demo sees almost none of them."""

    def __init__(self, home: Path, *, demo: bool) -> None:
        self.home = home
        self.values = {
            name: value.strip()
            for name, value in os.environ.items()
            if value.strip() and (not demo or name in DEMO_HONOURS)
        }

    def text(self, name: str, default: str = "") -> str:
        return self.values.get(name, default)

    def items(self, name: str, default: str) -> list[str]:
        return [item.strip() for item in environ.Env.parse_value(self.text(name, default), list)]

    def flag(self, name: str) -> bool:
        value = self.text(name, "false").lower()
        if value not in {"true", "on", "yes", "1", "false", "off", "no", "0"}:
            raise Refused(f"{name} must be true or false, not {value!r}.")
        return bool(environ.Env.parse_value(value, bool))

    def number(self, name: str, default: int, *, most: int) -> int:
        value = self.text(name, str(default))
        if not re.fullmatch(r"\d{1,9}", value) or int(value) > most:
            raise Refused(f"{name} must be a whole number from 0 to {most}, not {value!r}.")
        return int(value)

    def address(self, name: str, *, or_webhook: bool = False) -> str:
        value = self.text(name)
        if or_webhook and re.fullmatch(r"https?://[^\s/]+/\S*", value):
            return value
        if value and not re.fullmatch(r"[^\s@,;:<>]+@[^\s@,;:<>]+", value):
            also = " or a Slack webhook URL" if or_webhook else ""
            raise Refused(f"{name} must be one email address{also}.")
        return value

    def base_url(self) -> str:
        return self.origin("RETENTION_BASE_URL", "http://localhost:8000")

    def origin(self, name: str, default: str) -> str:
        value = self.text(name, default).rstrip("/")
        if not _is_url(value, "http", "https") or not re.fullmatch(r"\w+://[\w.:\[\]-]+", value):
            raise Refused(f"{name} must look like https://HOST, with no path.")
        return value

    def tasks_url(self) -> str:
        return self.origin("RETENTION_TASKS_URL", self.base_url())

    def tasks_queues(self) -> str:
        name = "RETENTION_TASKS_QUEUES"
        if not (value := self.text(name)):
            return ""
        if not re.fullmatch(r"projects/[\w.:-]+/locations/[\w-]+/queues/[A-Za-z0-9-]{1,63}", value):
            raise Refused(f"{name} must look like projects/PROJECT/locations/REGION/queues/PREFIX.")
        if not self.text("RETENTION_TASKS_CALLER"):
            raise Refused(f"{name} is set, so RETENTION_TASKS_CALLER must be set too.")
        if not self.tasks_url().startswith("https://") and not self.tasks_emulator():
            raise Refused(f"{name} needs an https:// RETENTION_BASE_URL or RETENTION_TASKS_URL.")
        return value

    def tasks_emulator(self) -> str:
        if not self.text("RETENTION_TASKS_EMULATOR"):
            return ""
        if self.https():
            raise Refused("Unset RETENTION_TASKS_EMULATOR: it lets in tokens that aren't Google's.")
        return self.origin("RETENTION_TASKS_EMULATOR", "")

    def https(self) -> bool:
        """An external database means production, unless the base URL names this very machine."""
        url = urlsplit(self.text("RETENTION_BASE_URL"))
        local = url.hostname in {"localhost", "127.0.0.1", "::1"}
        return url.scheme == "https" or (bool(self.text("DATABASE_URL")) and not local)

    def allowed_hosts(self) -> list[str]:
        urls = (self.base_url(), self.tasks_url())
        own = [re.sub(r":\d+$", "", urlsplit(url).netloc) for url in urls]
        default = dict.fromkeys(["localhost", "127.0.0.1", "[::1]", *own])
        return self.items("ALLOWED_HOSTS", ",".join(default))

    def storage(self) -> str:
        value = self.text("RETENTION_STORAGE", str(self.home / "store"))
        if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:/|gs:", value):
            return str(absolute(value))
        if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]*/?", value):
            raise Refused("RETENTION_STORAGE must be a folder, or gs://BUCKET with no path.")
        if not self.text("DATABASE_URL"):
            raise Refused("A gs:// RETENTION_STORAGE needs DATABASE_URL, to keep its records safe.")
        return value.rstrip("/")

    def emulator(self) -> str | None:
        value = self.text("STORAGE_EMULATOR_HOST")
        if not value:
            return None
        url = value if "://" in value else f"http://{value}"
        if not _is_url(url, "http", "https") or not urlsplit(url).hostname:
            raise Refused("STORAGE_EMULATOR_HOST must be HOST:PORT or an http(s):// URL.")
        return url.rstrip("/")

    def needing_extra(self, name: str, extra: str, module: str) -> str:
        if self.text(name) and not find_spec(module):
            raise Refused(f'{name} is set, so install the extra: pip install ".[{extra}]"')
        return self.text(name)

    def firebase_project(self) -> str:
        project = self.needing_extra("RETENTION_FIREBASE_PROJECT", "firebase", "firebase_admin")
        if project and self.text("FIREBASE_AUTH_EMULATOR_HOST") and self.https():
            raise Refused("Unset FIREBASE_AUTH_EMULATOR_HOST: it lets unsigned ID tokens in.")
        return project

    def email(self) -> dict[str, Any]:
        """Django's EMAIL_* settings."""
        url = self.text("EMAIL_URL")
        if not url:
            return {
                "EMAIL_BACKEND": "django.core.mail.backends.filebased.EmailBackend",
                "EMAIL_FILE_PATH": str(self.home / "mail"),
            }
        if not _is_url(url, *environ.Env.EMAIL_SCHEMES):
            raise Refused("EMAIL_URL must look like smtp+tls://USER:PASSWORD@HOST:587.")
        return dict(environ.Env.email_url_config(url))

    def database(self, embedded: Cluster | None) -> dict[str, Any]:
        """Django's settings for the embedded database if there is one, else for DATABASE_URL."""
        config = embedded.connection_settings() if embedded else self._external_database()
        options = {"connect_timeout": 10, **config.get("OPTIONS", {})}
        options["options"] = f"{options.get('options', '')} {SESSION_OPTIONS}".strip()
        for overruled in ("pool", "isolation_level"):
            options.pop(overruled, None)
        return {**config, "ENGINE": "django.db.backends.postgresql", "OPTIONS": options}

    def _external_database(self) -> dict[str, Any]:
        url = self.text("DATABASE_URL")
        is_postgres = _is_url(url, "postgres", "postgresql", "psql", "pgsql")
        config = dict(environ.Env.db_url_config(url)) if is_postgres else {}
        # A bare @ after the host means that a password was cut in two, and half would be shown.
        if not config.get("NAME") or "@" in "".join(urlsplit(url)[2:]):
            raise Refused(
                "DATABASE_URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME, "
                "with special characters percent-encoded."
            )
        if missing := [name for name in ("RETENTION_STORAGE", "SECRET_KEY") if not self.text(name)]:
            raise Refused(f"DATABASE_URL is set, so {' and '.join(missing)} must be set too.")
        return config


def _is_url(value: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(value)
        return parts.scheme in schemes and parts.port != 0
    except ValueError:
        return False
