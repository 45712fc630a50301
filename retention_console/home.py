"""The home: the private folder that holds whatever no setting has put elsewhere."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

from retention.errors import Refused

DEMO_MARKER = "THIS_IS_A_DEMO"


def locate() -> Path:
    """Where RETENTION_HOME points. The folder need not exist."""
    return absolute(os.environ.get("RETENTION_HOME") or user_data_path("retention-console"))


def absolute(path: str | Path) -> Path:
    # Path.expanduser() raises on an unknown user, and Path.resolve() on a loop of links.
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def is_demo(home: Path) -> bool:
    with _usable(home):
        return (home / DEMO_MARKER).exists()


def make_demo(home: Path) -> Path:
    """Return the demo's own home, marked so that every command run on it is part of the demo."""
    if is_demo(home):
        return home
    demo = home / "demo"
    with locked(home), locked(demo):
        if not is_demo(demo) and any(demo.iterdir()):
            raise Refused(
                f"{demo} holds files that are not the demo's. Set another RETENTION_HOME."
            )
        with _usable(demo):
            (demo / DEMO_MARKER).write_text(
                "Sample data. Commands run on it ignore your settings.\n"
            )
    return demo


def secret_key(home: Path) -> str:
    """Read the home's secret key, generating it the first time."""
    path = home / "secret_key"
    with _usable(home):
        if not path.exists():
            with locked(home):
                if not path.exists():
                    _write_privately(path, secrets.token_urlsafe(48))
        return path.read_text().strip()


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Create the home if need be, and keep other processes from setting it up meanwhile."""
    with _usable(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder with other things in it, such as /tmp, is not ours to close.
        if home.stat().st_uid == os.geteuid() and not any(home.iterdir()):
            home.chmod(0o700)
        descriptor = os.open(home, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _usable(home: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(f"RETENTION_HOME: can't use {home}: {error.strerror}.") from error


def _write_privately(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
