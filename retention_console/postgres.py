"""The embedded PostgreSQL server: one per home, reachable only by a socket in its data folder.

The server inherits a locked descriptor of its data folder. The lock tells whether any of its
processes is alive, which a pid file can't after a crash or a reboot. The descriptor also lets a
server that root started, under another account, reach a folder whose parents are closed to it.
"""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retention.errors import Refused
from retention_console import binaries, home

USER = "retention"
DATABASE = "postgres"
PORT = 5432  # only names the socket
SOCKET = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 103
PATIENCE_SECONDS = 600  # recovery after a crash replays up to max_wal_size
# Not TMPDIR, which may be long, or closed to the server's account.
SHARED_TMP = Path("/tmp")  # noqa: S108

CONFIGURATION = f"""
listen_addresses = ''
port = {PORT}
unix_socket_directories = '.'
unix_socket_permissions = 0700
shared_buffers = 512MB
work_mem = 32MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
random_page_cost = 1.1
# Containers keep /dev/shm small, and systemd empties it when the user logs out.
dynamic_shared_memory_type = mmap
# Statements and error details would copy personal data into the log.
log_min_error_statement = panic
log_error_verbosity = terse
log_checkpoints = off
"""


@dataclass(frozen=True)
class Cluster:
    home: Path

    @property
    def data(self) -> Path:
        return self.home / "postgres"

    @property
    def log(self) -> Path:
        return self.home / "postgres.log"

    @property
    def programs(self) -> Path:
        """Those of the version that made the data folder."""
        return binaries.find(int((self.data / "PG_VERSION").read_text()))

    @property
    def host(self) -> Path:
        """The socket's folder, or a short link to it where libpq couldn't take the real path."""
        path = os.fsencode(self.data / SOCKET)
        if len(path) <= LONGEST_SOCKET_PATH and b"," not in path:
            return self.data
        return _links_folder() / hashlib.sha256(path).hexdigest()[:32]

    def connection_settings(self) -> dict[str, Any]:
        return {
            "NAME": DATABASE,
            "USER": USER,
            "HOST": str(self.host),
            "PORT": PORT,
            "OPTIONS": {"hostaddr": ""},  # or PGHOSTADDR would send us to another server
        }

    def start(self, *, durable: bool = True) -> None:
        """Return once the server accepts connections, creating and starting it if need be."""
        with self._exclusively():
            self._link_host()
            if not self.data.exists():
                self._create(durable=durable)
            self._wait(lambda: self._is_ready() or not self.is_running())
            if not self.is_running():
                self._launch(durable=durable)

    def stop(self) -> bool:
        """Shut the server down cleanly. Return whether it was running."""
        with self._exclusively():
            # Until the server answers, the pid in its file may be another process's.
            self._wait(lambda: not self.is_running() or self._is_listening())
            if not self.is_running():
                return False
            with suppress(ProcessLookupError, IndexError):
                os.kill(int(self._pid_file()[0]), signal.SIGINT)
            self._wait(lambda: not self.is_running())
            return True

    def is_running(self) -> bool:
        return self.data.exists() and not _is_free(self.data)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        try:
            with home.locked(self.home):
                yield
        except OSError as error:
            raise Refused(f"The embedded database can't be used: {error}.") from error

    def _create(self, *, durable: bool) -> None:
        programs = binaries.find()
        draft = self.data.with_suffix(".new")  # a half-made folder never gets the real name
        if draft.exists():
            self._wait(lambda: _is_free(draft))
            shutil.rmtree(draft)
        draft.mkdir(mode=0o700)
        if os.geteuid() == 0:
            os.chown(draft, *_unprivileged_account())
        options = [f"--username={USER}", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        self._run(programs, draft, "initdb", *options, *([] if durable else ["--no-sync"]))
        with (draft / "postgresql.conf").open("a") as file:
            file.write(CONFIGURATION)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(self.data)

    def _launch(self, *, durable: bool) -> None:
        programs = self.programs
        if self._is_listening():
            return  # started by hand, so without our lock
        for stale in ("postmaster.pid", f"{SOCKET}.lock"):
            (self.data / stale).unlink(missing_ok=True)
        options = ["--silent", f"--timeout={PATIENCE_SECONDS}"]
        self._run(programs, self.data, "pg_ctl", "start", *options, *([] if durable else ["-o-F"]))

    def _run(self, programs: Path, data: Path, program: str, *arguments: str) -> None:
        self.log.touch(mode=0o600)
        account = _account_for(data)
        with _held(data) as descriptor, self.log.open("ab") as log:
            begin = log.tell()
            status = subprocess.call(
                [_within_reach(programs, account) / program, *arguments],
                cwd="/" if account else data,
                env={"PGDATA": f"/proc/self/fd/{descriptor}" if account else ".", "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[descriptor],
                start_new_session=True,
                **account,
            )
        if status:
            said = self.log.read_bytes()[begin:].decode(errors="replace").splitlines()
            errors = [line for line in said if "FATAL" in line or "error" in line]
            cause = (errors or said or [f"{program} failed"])[0]
            raise Refused(f"The embedded database did not start ({cause}). See {self.log}.")

    def _link_host(self) -> None:
        if self.host == self.data:
            return
        _own_folder(self.host.parent, 0o700)
        with suppress(FileExistsError):
            self.host.symlink_to(self.data)

    def _pid_file(self) -> list[str]:
        try:
            return (self.data / "postmaster.pid").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return []

    def _is_ready(self) -> bool:
        return "ready" in map(str.strip, self._pid_file()) and self._is_listening()

    def _is_listening(self) -> bool:
        self._link_host()
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.host / SOCKET)) == 0

    def _wait(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise Refused(f"The embedded database does not respond. See {self.log}.")
            time.sleep(0.02)


@contextmanager
def _held(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)


def _is_free(folder: Path) -> bool:
    try:
        with _held(folder):
            return True
    except BlockingIOError:
        return False


def _links_folder() -> Path:
    return SHARED_TMP / f"retention-console-{os.geteuid()}"


def _own_folder(folder: Path, mode: int) -> None:
    """Make a folder in a shared place, refusing one that another user could have prepared."""
    folder.mkdir(mode=mode, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o022:
        raise Refused(f"{folder} is not this user's own folder. Remove it.")
    folder.chmod(mode)


def _unprivileged_account() -> tuple[int, int]:
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)[2:4]
    raise Refused("PostgreSQL won't run as root, and there is no user `postgres` or `nobody`.")


def _account_for(data: Path) -> dict[str, Any]:
    """PostgreSQL won't run as root, so root runs it as the data folder's owner."""
    if os.geteuid() != 0:
        return {}
    owner = data.stat()
    return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}


def _within_reach(programs: Path, account: dict[str, Any]) -> Path:
    """The extra's programs may lie under /root, where the server's account can't run them."""
    if not account or binaries.EXTRA not in programs.parts:
        return programs
    shared = SHARED_TMP / "retention-console-programs"
    _own_folder(shared, 0o755)
    copy = shared / hashlib.sha256((programs / "postgres").read_bytes()).hexdigest()[:32]
    if not copy.exists():
        draft = Path(tempfile.mkdtemp(dir=shared))
        binaries.copy_extra(programs, draft)
        with suppress(OSError):  # another home's command got there first
            draft.rename(copy)
        shutil.rmtree(draft, ignore_errors=True)
    return copy / programs.relative_to(programs.parents[2])
