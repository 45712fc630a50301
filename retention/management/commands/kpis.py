import argparse
from collections.abc import Sequence
from typing import Any

from django.utils import timezone
from rich.text import Text

from retention.kpis.base import Kpi
from retention.kpis.report import Report, measure
from retention.kpis.reviews import Review
from retention.management.base import RetentionCommand
from retention.management.display import plain_table

STYLES = {"met": "green", "clear": "green", "missed": "bold red", "fired": "bold yellow"}


class Command(RetentionCommand):
    help = "Show the nine KPIs, the launch gate and the six review triggers."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        report = measure()
        if options["json"]:
            self.print_json(_as_json(report))
            return
        self.table("KPI", "Target", [(k, k.target, k.explanation) for k in report.kpis])
        streak = report.streak
        self.out.print(
            f"\nWhole months in a row at 100%: {streak.shown}. The launch gate of {streak.gate}"
            f" is {'passed' if streak.passed else 'not passed'}.\n"
        )
        reviews = [(r, r.threshold, f"{r.remark} {r.advice * r.fired}") for r in report.reviews]
        self.table("Review trigger", "Fires at", reviews)

    def table(self, title: str, limit: str, rows: Sequence[tuple[Kpi | Review, str, str]]) -> None:
        table = plain_table("#", title, "Measured", limit, "State")
        table.columns[3].max_width = 14
        for item, bound, note in rows:
            name = Text.assemble(item.name, (f"\n{note.strip()}".rstrip(), "dim"))
            state = Text(str(item.state.label), STYLES.get(item.state, ""))
            table.add_row(str(item.number), name, item.shown, bound, state)
        self.out.print(table, soft_wrap=False)


def _as_json(report: Report) -> dict[str, object]:
    return {
        "measured_at": timezone.localtime(report.measured_at).isoformat(),
        "kpis": [
            vars(kpi)
            | {
                "shown": kpi.shown,
                "rows": kpi.rows.model._meta.db_table,
                "repair_by": kpi.repair_by and timezone.localtime(kpi.repair_by).isoformat(),
            }
            for kpi in report.kpis
        ],
        "streak": vars(report.streak) | {"passed": report.streak.passed},
        "review_triggers": [vars(r) | {"shown": r.shown, "state": r.state} for r in report.reviews],
    }
