from typing import Any

from django.utils import timezone

from retention import drill
from retention.errors import Refused
from retention.management.base import RetentionCommand, printable
from retention.models import Drill


class Command(RetentionCommand):
    help = "Send a test failure through both alert channels, and test the store's locks."

    def handle(self, *args: Any, **options: Any) -> None:
        failed = []
        for step in drill.run():
            mark, style = ("ok", "green") if step.passed else ("FAILED", "bold red")
            self.out.print(f"{mark:<8}", style=style, end="")
            self.out.print(f"{step.name:<28}{printable(step.detail)}")
            if not step.passed:
                failed.append(step.name)
        deadline = timezone.localdate(Drill.objects.latest("started_at").repair_by)
        if failed:
            raise Refused(
                f"The drill failed: {', '.join(failed)}."
                f" Run doctor, and repeat the drill by {deadline}."
            )
        self.out.print(f"Now confirm each channel through the link in its message, by {deadline}.")
