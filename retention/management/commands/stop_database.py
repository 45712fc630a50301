from collections.abc import Mapping
from typing import Any

from django.conf import settings

from retention.errors import Refused
from retention.management.base import RetentionCommand


class Command(RetentionCommand):
    help = "Stop the embedded database. The next command that needs it starts it again."

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        return False

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.EMBEDDED_POSTGRES:
            raise Refused("DATABASE_URL is set, so there is no embedded database to stop.")
        stopped = settings.EMBEDDED_POSTGRES.stop()
        self.out.print("The database has stopped." if stopped else "The database was not running.")
