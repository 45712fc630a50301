"""Rows as CSV. Postgres writes the cells, which is what makes it fast; Python only ends lines."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any
from uuid import uuid4

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Case, Exists, F, Field, Func, OuterRef, QuerySet, TextField, When
from django.utils.translation import gettext as _

from retention import db, spreadsheet
from retention.audit import log
from retention.exports.resources import TABLES, Table
from retention.models import ReceiptVersion, Tenant, User

CHUNK = 2000
_STARTS = ", ".join(str(ord(start)) for start in spreadsheet.STARTS)
_TEXT = f"CASE WHEN ascii({{0}}) IN ({_STARTS}) THEN '''' || {{0}} ELSE NULLIF({{0}}, '') END"
_FORMS = {
    "CharField": _TEXT,
    "TextField": _TEXT,
    "DateTimeField": "({0} AT TIME ZONE INTERVAL '09:00')::text || '+09:00'",
    "DecimalField": "trim_scale({0})",
    "BooleanField": "{0}::text",
}
Lines = Generator[list[bytes], None, None]


def _cell(table: Table, path: str, field: "Field[Any, Any]") -> Any:
    form = _FORMS.get(field.get_internal_type(), "{0}").format("%(expressions)s")
    cell = Func(F(path), template=form, output_field=TextField())
    if table.withheld is None or path in table.despite_withholding:
        return cell
    return Case(When(table.withheld, then=None), default=cell)


def copied(rows: QuerySet[Any, Any], options: str = "") -> Lines:
    """A selection of values as lines without their ends, a chunk at a time."""
    try:
        sql, parameters = rows.query.sql_with_params()
    except EmptyResultSet:
        return
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY ({sql}) TO STDOUT (FORMAT csv {options})", parameters) as copy,
    ):
        messages = iter(copy)  # one for each row, whatever line breaks its cells have
        while chunk := [bytes(row[:-1]) for row in islice(messages, CHUNK)]:
            yield chunk


def lines(rows: QuerySet[Any], *more: Any) -> Lines:
    table = TABLES[rows.model]()
    cells = [_cell(table, path, field) for path, field in table.columns().items()]
    return copied(rows.values_list(*cells, *more))


def heading(rows: QuerySet[Any], *more: str) -> bytes:
    return b"".join(spreadsheet.stream([[[*TABLES[rows.model]().get_export_headers(), *more]]]))


def joined(chunk: list[bytes]) -> bytes:
    return b"\r\n".join(chunk) + b"\r\n"


def corrections(receipts: QuerySet[Any]) -> QuerySet[ReceiptVersion]:
    """Every version, the first included, of those of the receipts that have been changed."""
    changed = ReceiptVersion.objects.filter(receipt=OuterRef("receipt"), number=2)
    shown = receipts.filter(withheld=False).order_by().values("id")
    versions = ReceiptVersion.objects.filter(Exists(changed), receipt__in=shown)
    return versions.order_by("receipt_id", "number")


def download(rows: QuerySet[Any], actor: User, filters: Sequence[str] = ()) -> Iterator[bytes]:
    """A whole file, logged however it ends. `filters` are names: their values are typed text."""
    key, sent = uuid4(), Counter[bytes]()
    facts = {"table": TABLES[rows.model].name, "filters": sorted(filters), "complete": False}
    log.record(None, "system.export.started", key, actor, table=facts["table"])
    try:
        yield heading(rows)
        with closing(lines(rows)) as chunks:
            for chunk in chunks:
                sent.update([line[: line.index(b",")] for line in chunk])
                yield joined(chunk)
        facts["complete"] = True
    except Exception:
        # Raising breaks the transfer off. This is for a client or proxy that keeps what it got.
        yield joined([_("INCOMPLETE: the export failed here. Do not use this file.").encode()])
        raise
    finally:
        db.reconnect_if_lost()
        slugs = [slug.decode() for slug in sent]
        for tenant in Tenant.objects.filter(slug__in=slugs):
            count = sent[tenant.slug.encode()]
            log.record(tenant.id, "export.ended", key, actor, rows=count, **facts)
        log.record(None, "system.export.ended", key, actor, rows=sent.total(), **facts)
