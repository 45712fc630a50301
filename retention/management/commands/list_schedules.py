from collections.abc import Mapping
from typing import Any

from django.conf import settings

from retention.management.base import RetentionCommand
from retention.outbox.schedules import SCHEDULES


class Command(RetentionCommand):
    help = "Print, as JSON, the schedules that Cloud Scheduler has to fire."

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        return False

    def handle(self, *args: Any, **options: Any) -> None:
        schedules = {
            name: {"cron": schedule.cron, "path": f"/tasks/schedules/{name}/"}
            for name, schedule in SCHEDULES.items()
        }
        self.print_json({"time_zone": settings.TIME_ZONE, "schedules": schedules})
