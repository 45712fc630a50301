"""`verify_audit DIR`. The entry point runs it before Django is set up, so it loads no settings."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from retention import packs, terms
from retention.management.base import printable


def check(root: Path, out: Any) -> None:
    report = packs.verify(root)
    lines = ["FAILED", *report.problems] if report.problems else _verified(report)
    for line in (*lines, *_seal(report)):
        out.write(printable(line) + "\n")
    if report.problems:
        sys.exit(1)


def _verified(report: packs.Report) -> Iterator[str]:
    summary = report.summary
    yield f"Verified: the pack of {summary['tenant']['name']} ({summary['tenant']['slug']})."
    yield (
        "Entries: {audit_log:,}. Receipts: {receipts:,}. Originals: {originals:,}."
        " Deletion events: {deletion_events:,}."
    ).format(**summary["counts"])
    if summary["from"] or summary["to"]:
        yield (
            f"It covers {summary['from'] or '…'} to {summary['to'] or '…'}."
            " Only a full pack proves that nothing was left out."
        )


def _seal(report: packs.Report) -> Iterator[str]:
    if not (report.finding and (seal := report.seal)):
        return
    yield from map(str, report.finding.forks)
    yield f"It rests on seal {seal.number}, of {terms.shown(seal.at)}:"
    yield f'"hash":"{seal.hash}" and "sequence":{seal.sequence}'
    yield "A forger could write a new chain and seal. Check that the store's copy says the same:"
    reader = "gcloud storage cat" if report.seal_place.startswith("gs://") else "cat"
    yield f"{reader} {shlex.quote(report.seal_place)}"
    yield "Make sure that this is the operator's real store, and that the object is locked."
