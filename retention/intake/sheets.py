"""The tables that the console writes: an index of typed details, and a plan's preview."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from django.utils.translation import gettext as _
from import_export.fields import Field
from import_export.resources import Resource

from retention import spreadsheet
from retention.intake import preview
from retention.intake.planning import Entry, Plan

ROWS_SHOWN = 200


class _Sheet(Resource):  # type: ignore[misc]
    """Only for writing, from dicts. The library's own reading would pass over our checks."""

    def stream(self, rows: Iterable[dict[str, Any]]) -> Iterator[bytes]:
        lines = chain([self.get_export_headers()], map(self.export_resource, rows))
        return spreadsheet.stream(iter(lambda: list(islice(lines, 2000)), []))


class IndexSheet(_Sheet):
    file = Field(attribute="file")
    reference = Field(attribute="reference")
    date = Field(attribute="date")
    received = Field(attribute="received")
    counterparty = Field(attribute="counterparty")
    amount = Field(attribute="amount")
    type = Field(attribute="type")
    note = Field(attribute="note")


class PreviewSheet(_Sheet):
    line = Field(attribute="line")
    column = Field(attribute="column")
    reference = Field(attribute="reference")
    read_as = Field(attribute="read_as")
    outcome = Field(attribute="outcome")


def _row(entry: Entry) -> dict[str, Any]:
    return {
        "line": entry.line,
        "reference": entry.reference,
        "read_as": " · ".join(preview.as_read(entry.document)) if entry.document else "",
        "outcome": preview.fate(entry),
        "past_term": entry.past_term,
    }


def _problems(plan: Plan) -> Iterator[dict[str, Any]]:
    for line, column, cause in plan.entries.problems():
        yield {"line": line, "column": column, "outcome": cause}


def _left_out(plan: Plan) -> Iterator[dict[str, Any]]:
    for line, text in plan.skipped:
        yield {"line": line, "read_as": text, "outcome": _("It is not a receipt.")}
    for name in plan.unnamed_files:
        yield {"read_as": name, "outcome": _("No row names this file.")}


def whole(plan: Plan) -> Iterator[bytes]:
    return PreviewSheet().stream(chain(_problems(plan), _left_out(plan), map(_row, plan.entries)))


def summary(plan: Plan) -> dict[str, Any]:
    """As much as a page shows. `partial` says that `whole` has more."""
    past = (entry for entry in plan.entries if entry.past_term) if plan.past_term else iter(())
    tables = {
        "problems": _problems(plan),
        "left_out": _left_out(plan),
        "past": map(_row, past),
        "rows": map(_row, (entry for entry in plan.entries if not entry.past_term)),
    }
    heads = {name: list(islice(rows, ROWS_SHOWN + 1)) for name, rows in tables.items()}
    return {
        **{name: rows[:ROWS_SHOWN] for name, rows in heads.items()},
        "partial": any(len(rows) > ROWS_SHOWN for rows in heads.values()),
        "problem_count": plan.entries.problem_count,
        "source": preview.source(plan),
        "columns": [(c.header, c.understood_as) for c in plan.columns if plan.index_name],
        "holds": len(plan.holds),
        "effect": preview.effect(plan),
    }
