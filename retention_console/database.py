"""Gets the database ready for a command, or says why it can't be used."""

from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import NotSupportedError, connection
from django.db.migrations.executor import MigrationExecutor

from retention import OLDEST_POSTGRES
from retention.errors import Refused
from retention_console import home
from retention_console.postgres import Cluster


def prepare(*, migrated: bool = True) -> None:
    """Start and migrate the embedded database. Any other is only checked."""
    if settings.EMBEDDED_POSTGRES:
        _prepare_embedded(settings.EMBEDDED_POSTGRES)
        return
    if _is_too_old():
        raise Refused(f"The server at DATABASE_URL must be PostgreSQL {OLDEST_POSTGRES} or later.")
    if migrated and _is_behind():
        raise Refused("The database is not migrated. Run the migrate command first.")


def _prepare_embedded(cluster: Cluster) -> None:
    cluster.start()
    with home.locked(cluster.home):
        if _is_behind():
            _make_default_folders(cluster.home)
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _make_default_folders(parent: Path) -> None:
    for name in ("store", "mail"):
        (parent / name).mkdir(mode=0o700, exist_ok=True)


def _is_too_old() -> bool:
    try:
        return connection.get_database_version() < (OLDEST_POSTGRES,)
    except NotSupportedError:  # too old even for Django
        return True


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
