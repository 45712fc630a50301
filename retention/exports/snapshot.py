"""The part of a pack that comes from the database, all as it stood at one moment."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from django.db.models import Case, Count, F, Q, QuerySet, Sum, Value, When
from django.db.models.functions import TruncMonth
from django.utils import translation
from django.utils.translation import gettext as _

from retention import db
from retention.access import SCOPES, dated_within
from retention.audit import log
from retention.exports import copies, sheets
from retention.exports.resources import TABLES
from retention.models import (
    FINAL,
    AuditEntry,
    DeleteStatus,
    DeletionEvent,
    HoldPlacement,
    LegalHold,
    Pack,
    Receipt,
    ReceiptVersion,
    Scope,
    rules,
    withholding,
)
from retention.models.queries import Rule
from retention.packs import layout

# Canonical text has no control character, so with these nothing is ever quoted.
_AS_IT_IS = r", DELIMITER E'\t', QUOTE E'\x01'"


def take(pack: Pack, root: Path, wanted: IO[str]) -> dict[str, Any]:
    """Writes the tables under `root` and the originals to fetch into `wanted`; returns figures."""
    (root / layout.ENTRIES).parent.mkdir(parents=True)
    with db.snapshot(), translation.override(pack.language):
        return _Snapshot(pack, root).write(wanted)


def write_entries(file: IO[bytes], entries: QuerySet[AuditEntry], in_full: Q) -> None:
    text = Case(When(in_full, then="text"))
    cells = entries.order_by("sequence").values_list("sequence", "hash", "leaf", text)
    _write_lines(file, cells, _AS_IT_IS)


def _write_lines(file: IO[bytes], cells: QuerySet[Any, Any], options: str = "") -> None:
    with closing(sheets.copied(cells, options)) as chunks:
        file.writelines(b"\n".join(chunk) + b"\n" for chunk in chunks)


class _Snapshot:
    def __init__(self, pack: Pack, root: Path) -> None:
        self.pack, self.root, own = pack, root, Q(tenant=pack.tenant_id)
        inside, self.in_full = own, own
        if pack.ranged and (inspected := SCOPES[AuditEntry].inspector):
            span = pack.date_from, pack.date_to
            inside, self.in_full = own & dated_within(span), inspected(pack.tenant_id, span)
        order = map(withholding.unless_withheld, ("transaction_date", "reference"))
        self.receipts = Receipt.objects.filter(inside).order_by(*order, "id")
        self.events = DeletionEvent.objects.filter(inside).order_by("occurred_at", "id")
        self.entries = AuditEntry.objects.filter(self.in_full).order_by("sequence")
        self.holds = self._holds().order_by("placed_at")
        self.columns: dict[str, list[str]] = {}
        self.counts: dict[str, int] = {}

    def _holds(self) -> QuerySet[LegalHold]:
        pack, holds = self.pack, LegalHold.objects.filter(tenant=self.pack.tenant_id)
        if not (pack.ranged and pack.with_holds):
            return holds if pack.with_holds else holds.none()
        before = Q(date_to__lt=pack.date_from) if pack.date_from else Q(pk__in=[])
        after = Q(date_from__gt=pack.date_to) if pack.date_to else Q(pk__in=[])
        listing = HoldPlacement.objects.filter(receipt__in=self.receipts.order_by())
        return holds.filter(
            ~Q(scope=Scope.RECEIPTS) & ~before & ~after
            | Q(id__in=listing.values("hold"))
            | Q(id__in=self.events.order_by().values("hold"))
        )

    def write(self, wanted: IO[str]) -> dict[str, Any]:
        pack, taken_at = self.pack, db.now()
        sequence, head = log.head(pack.tenant_id)
        originals = self._write_receipts(wanted)
        for rows in (sheets.corrections(self.receipts), self.events, self.holds, self.entries):
            self._write_sheet(rows)
        with (self.root / layout.ENTRIES).open("xb") as file:
            write_entries(file, AuditEntry.objects.filter(tenant=pack.tenant_id), self.in_full)
        self._write_salts()
        written = [layout.ENTRIES, layout.SALTS, *map(layout.sheet, self.columns)]
        return {
            "format": layout.FORMAT,
            "id": str(pack.id),
            "tenant": {name: str(getattr(pack.tenant, name)) for name in ("id", "slug", "name")},
            "from": pack.date_from and str(pack.date_from),
            "to": pack.date_to and str(pack.date_to),
            "with_originals": pack.with_originals,
            "with_holds": pack.with_holds,
            "taken_at": taken_at.isoformat(),
            "head": {"sequence": sequence, "hash": head},
            "columns": self.columns,
            "counts": self.counts | {"originals": originals},
            "balance": self._balance(),
            "months": self._months(),
            "files": {name: layout.sha256_of(self.root / name) for name in written},
            **self.receipts.not_gone().aggregate(
                left_void=Count("id", filter=Q(voided=True, withheld=False)),
                left_withheld=Count("id", filter=Q(withheld=True)),
            ),
        }

    def _write_sheet(
        self, rows: QuerySet[Any], ends: Iterable[bytes] | None = None, **more: str
    ) -> None:
        """`ends` has, for each row, its cells under the headers in `more`."""
        table, count = TABLES[rows.model](), 0
        with (
            (self.root / layout.sheet(table.name)).open("xb") as file,
            closing(sheets.lines(rows)) as chunks,
        ):
            file.write(sheets.heading(rows, *more.values()))
            for chunk in chunks:
                whole = list(map(bytes.__add__, chunk, ends)) if ends else chunk
                file.write(sheets.joined(whole))
                count += len(chunk)
        self.columns[table.name], self.counts[table.name] = [*table.columns(), *more], count

    def _write_receipts(self, wanted: IO[str]) -> int:
        count = 0
        with copies.scratch() as ends:
            for original, why_not in self._originals():
                if original:
                    wanted.write(json.dumps(original) + "\n")
                    count += 1
                path = original.path.removeprefix(layout.PAYLOAD) if original else ""
                ends.write(f",{path},{why_not}\n")
            ends.seek(0)
            cells = (line[:-1].encode() for line in ends)
            headers = {"original": _("Original"), "left_out": _("Why the original is left out")}
            self._write_sheet(self.receipts, cells, **headers)
        return count

    def _originals(self) -> Iterator[tuple[copies.Wanted | None, str]]:
        why_not = Case(
            When(withheld=True, then=Value("withheld")),
            When(Rule(rules.gone), then=Value("gone")),
            default=Value("" if self.pack.with_originals else "declined"),
        )
        rows = self.receipts.annotate(why_not=why_not)
        values = rows.values_list("why_not", *copies.NAMED_FROM, named=True)
        for number, row in enumerate(values.iterator(sheets.CHUNK), 1):
            yield None if row.why_not else copies.wanted(number, row), row.why_not

    def _write_salts(self) -> None:
        """None for a withheld receipt: with its salt, its details could be guessed at."""
        shown = self.receipts.filter(withheld=False).order_by()
        versions = ReceiptVersion.objects.filter(receipt__in=shown)
        events = self.events.filter(FINAL).exclude(TABLES[DeletionEvent].withheld or Q())
        with (self.root / layout.SALTS).open("xb") as file:
            _write_lines(file, versions.values_list("receipt", "number", "salt"))
            for rows in (events, self.holds):
                _write_lines(file, rows.order_by().values_list("id", Value(0), "salt"))

    def _balance(self) -> dict[str, int]:
        """From three tables, so that a row taken out of any one of them shows."""
        final, lost = self.events.filter(FINAL), Q(gcs_delete_status=DeleteStatus.LOST)
        return {
            "taken_in": self.entries.filter(event="receipt.stored").count(),
            "kept": self.receipts.not_gone().count(),
            "destroyed": final.exclude(lost).count(),
            "lost": final.filter(lost).count(),
        }

    def _months(self) -> list[dict[str, Any]]:
        live = self.receipts.not_gone().filter(voided=False)
        groups = live.values("currency", month=TruncMonth("transaction_date")).annotate(
            count=Count("*"), blank=Count("id", filter=Q(amount=None)), total=Sum("amount")
        )
        return [
            {**row, "month": str(row["month"] or "")[:7], "total": str(row["total"] or 0)}
            for row in groups.order_by("currency", F("month").asc(nulls_last=True))
        ]
