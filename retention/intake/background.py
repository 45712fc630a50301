"""Checking and storing an upload, wherever that runs. Every step is safe to repeat."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.utils import translation
from django.utils.translation import gettext as _

from retention import db, slices
from retention.errors import Refused
from retention.intake import importing, reading, sheets, staging
from retention.intake.documents import Outcome, Result
from retention.intake.planning import Entry, Plan
from retention.intake.records import Problem
from retention.models import Clock, Import, Job, Receipt, Stage, StagedImport
from retention.outbox import queue
from retention.storage.errors import StoreError

KEPT_FOR = timedelta(days=1)
OVER = (Stage.DONE, Stage.CANCELED)
HEAD_START_SECONDS = 30  # of a web process that does the work itself
SHORTEST_SLICE_SECONDS, LONGEST_SLICE_SECONDS = 20, 90
FAILURES_SHOWN = 10


def owe(staged: StagedImport, language: str | None, *, at_once: bool) -> Job:
    return Job.objects.create(
        kind=queue.IMPORT,
        tenant_id=staged.tenant_id,
        subject_id=staged.id,
        payload={"language": language},
        run_after=Clock() + timedelta(seconds=HEAD_START_SECONDS if at_once else 0),
    )


def try_now(job: Job) -> None:
    """What fails here stays owed, and the worker retries it or reports it."""
    with suppress(slices.Deferred, StoreError):
        carry_on(job)
        job.delete()


def carry_on(job: Job) -> None:
    with db.alone("upload", job.subject_id) as won, translation.override(job.payload["language"]):
        if not won:
            raise slices.Deferred(2)
        row = StagedImport.objects.filter(id=str(job.subject_id))
        if staged := row.filter(stage=Stage.CHECKING).first():
            _check(staged)
        elif staged := row.filter(stage=Stage.STORING).first():
            _store(staged)
        if staged := row.filter(stage__in=OVER).first():
            _empty(staged)


def clear(_job: Job | None = None) -> None:
    """Cancel the uploads that nobody has touched for a day, and forget those that are over."""
    old = StagedImport.objects.filter(changed_at__lt=db.now() - KEPT_FOR)
    for key in old.values_list("id", flat=True):
        with db.alone("upload", key) as won:
            if not (won and (staged := old.filter(id=key).first())):
                continue
            if staged.stage in OVER:
                staging.remove(staged)
                staged.delete()
            elif _update(staged, stage=Stage.CANCELED, failure=_("It was left for a day.")):
                _empty(staged)
        slices.give_way()


def _update(staged: StagedImport, **fields: Any) -> bool:
    """Unless someone has moved it on meanwhile."""
    row = StagedImport.objects.filter(id=staged.id, stage=staged.stage)
    return bool(row.update(changed_at=Clock(), **fields))


def _empty(staged: StagedImport) -> None:
    StagedImport.objects.filter(id=staged.id).update(files={}, typed=[], preview={})
    staging.remove(staged)


@contextmanager
def _planned(staged: StagedImport) -> Iterator[Plan]:
    with TemporaryDirectory() as folder:
        paths = {}
        for role, name in staged.files["names"].items():
            Path(folder, role).mkdir()
            # Under its own name, which messages quote, cut to what a disk takes.
            paths[role] = Path(folder, role, Path(name).name[-60:].lstrip(".") or role)
            staging.fetch(staged, role, paths[role])
        if staged.typed:
            paths["index"] = Path(folder, "details.csv")
            paths["index"].write_bytes(b"".join(sheets.IndexSheet().stream(staged.typed)))
        people = filter(None, (staged.sent_by, staged.confirmed_by))
        sources = paths.get("index"), paths.get("archive")
        may_adopt = all(person.is_operator for person in people)
        with reading.plan(staged.tenant, *sources, staged.prefix, may_adopt=may_adopt) as plan:
            yield plan


def _check(staged: StagedImport) -> None:
    revision = staged.revision + 1
    try:
        with _planned(staged) as plan:
            total, sound = plan.counts[Outcome.NEW], not plan.entries.problem_count
            preview = sheets.summary(plan) | {"adopts": total > plan.uploads}
            if preview["partial"]:
                _stage_whole(staged, plan, revision)
    except Refused as error:
        total, sound, preview = 0, False, {"refusal": str(error)}
    stage = Stage.READY if sound else Stage.REFUSED
    _update(staged, stage=stage, preview=preview, total=total, revision=revision)


def whole_preview(revision: int) -> str:
    return f"preview-{revision}"


def _stage_whole(staged: StagedImport, plan: Plan, revision: int) -> None:
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "preview")).open("wb") as file:
            file.writelines(sheets.whole(plan))
        staging.put(staged, whole_preview(revision), path)


def _store(staged: StagedImport) -> None:
    began, progress = time.monotonic(), _Progress(staged)
    batch = Import.objects.filter(id=staged.id).first()
    batch = batch or Import(id=staged.id, tenant=staged.tenant, started_by=staged.confirmed_by)
    try:
        with _planned(staged) as plan:
            # Each slice has to plan again, so it stores for at least as long as that took.
            seconds = max(SHORTEST_SLICE_SECONDS, time.monotonic() - began)
            progress.failures += map(str, islice(plan.entries.problems(), FAILURES_SHOWN))
            with slices.afresh(min(seconds, LONGEST_SLICE_SECONDS)):
                left = importing.run(plan, staged.confirmed_by, progress.note, batch).left
        cause = _("Not stored: %(count)s. Send the same files again to finish.")
        failure = cause % {"count": f"{left:,}"} if left else ""
    except Refused as error:
        # Something has changed since the preview, and earlier slices may have stored some.
        failure = _("It stopped. Send the same files again to see why.")
        progress.failures = progress.failures or [str(error)]
    failure = "\n".join(filter(None, [failure, *progress.failures]))
    _update(staged, stage=Stage.DONE, stored=progress.count(), failure=failure)


class _Progress:
    def __init__(self, staged: StagedImport) -> None:
        self.staged, self.shown_at = staged, 0.0
        self.failures: list[str] = []

    def count(self) -> int:
        return Receipt.objects.filter(batch=self.staged.id).count()

    def note(self, entry: Entry, result: Result) -> None:
        failed = result.outcome in (Outcome.FAILED, Outcome.REFUSED)
        if failed and len(self.failures) < FAILURES_SHOWN:
            self.failures.append(str(Problem(entry.line, "", result.message)))
        if time.monotonic() > self.shown_at + 1:
            _update(self.staged, stored=self.count())
            self.shown_at = time.monotonic()
