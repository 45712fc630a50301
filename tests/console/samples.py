"""A row of every table that has a page, with a mark and HTML in whatever a person can type."""

from datetime import date
from uuid import uuid4

from retention import db, models
from retention.accounts import tokens
from retention.audit import seals
from tests.console.support import inspector, make_user
from tests.factories import LONG_AGO, make_receipt, make_tenant

HTML = "\"'><i id=typed>"
PASSWORD_HASH = "hashmark"


def typed(mark):
    return f"{mark}{HTML}"


def marked_receipt(gcs, tenant, mark, **fields):
    texts = dict.fromkeys(("counterparty", "document_type", "note", "file_name"), typed(mark))
    return make_receipt(gcs, tenant, reference=typed(mark), **texts, **fields)


def tenant_rows(gcs, mark):
    """By model, rows that belong to one new tenant."""
    text, now = typed(mark), db.now()
    tenant = make_tenant(mark, name=text)
    person = make_user(email=f"{mark}@example.com", display_name=text, password=PASSWORD_HASH)
    inspector(tenant, user=person)
    receipt = marked_receipt(gcs, tenant, mark)
    own = {"tenant": tenant}
    run = models.SweepRun.objects.create(**own, trigger="daily_sweep", status="completed")
    letter = models.DeadLetter.objects.create(cause=uuid4().hex, error_class="permanent")
    alert = models.Alert.objects.create(
        **own, kind="dead_letter", topic=letter.cause, day=now, letter=letter
    )
    rows = [
        *(tenant, person, receipt, run, letter, alert),
        person.memberships.get(),
        tokens.make(text, tenant)[0],
        models.FiscalYear.objects.get(**own),
        models.ReceiptVersion.objects.get(receipt=receipt),
        models.AuditEntry.objects.get(subject_id=receipt.id),
        models.Import.objects.create(**own, started_by=person),
        models.StagedImport.objects.create(
            **own, sent_by=person, stage="refused", typed=[{"file": text, "note": text}]
        ),
        models.LegalHold.objects.create(**own, scope="tenant", reason=text),
        seals.seal(tenant.id),
        models.Pack.objects.create(
            **own, date_from=LONG_AGO, date_to=LONG_AGO, with_holds=False, expires_at=now
        ),
        models.SweepCheckpoint.objects.create(**own, status="completed"),
        models.AlertDelivery.objects.create(alert=alert, channel="officer", user=person),
        models.DeadLetterHit.objects.create(
            **own, letter=letter, work="sweep", message=text, last_seen_at=now
        ),
        models.Orphan.objects.create(
            **own, kind="missing_object", subject=receipt.id, receipt_id=receipt.id, note=text
        ),
        models.DisposalApproval.objects.create(
            **own, fiscal_year_ends_on=date(2013, 3, 31), approved_by=person, receipt_count=1
        ),
        models.DeletionEvent.objects.create(
            **own,
            receipt_id=receipt.id,
            reason="retention_lock_active",
            gcs_delete_status="not_attempted",
            sweep_triggered_reason="daily_sweep",
            run=run,
            reference=text,
            object_name=text,
            generation=1,
            transaction_date=LONG_AGO,
            **dict.fromkeys(("occurred_at", "lock_until", "retention_expires_at"), now),
        ),
    ]
    return {type(row): row for row in rows}


def installation_rows(mark):
    """By model, rows that belong to no tenant."""
    rows = [
        models.MonthlyCost.objects.create(month=date(2024, 1, 1), yen=1500),
        models.Drill.objects.create(canary_error=typed(mark)),
        models.Reconciliation.objects.create(),
        models.IgnoredPrefix.objects.create(prefix=typed(mark), note=typed(mark)),
    ]
    return {type(row): row for row in rows}
