"""What Postgres refuses by itself, and the names that operators query."""

import pytest
from django.db import IntegrityError, transaction

from retention import db as database
from retention.audit import disposals
from retention.holds import placing
from retention.models import DeadLetter, DeleteStatus, Orphan, Receipt, SweepCheckpoint, SweepRun
from tests.factories import make_receipt, make_tenant, triggers_off
from tests.sweep.support import elsewhere, sql, wait_for_a_waiter

ALL_TRIGGERS = "(SELECT array_agg(tgname)::text FROM pg_trigger WHERE NOT tgisinternal)"
REFUSED = {
    **{
        statement: "append-only"
        for table in ("audit_log", "deletion_events")
        for statement in (
            f"UPDATE {table} SET id = id",
            f"DELETE FROM {table}",
            f"TRUNCATE {table}",
        )
    },
    "TRUNCATE receipts CASCADE": "receipts cannot be truncated",
    "TRUNCATE legal_holds CASCADE": "never deleted",
    "TRUNCATE legal_hold_placements": "cannot be changed",
    "UPDATE receipts SET retention_expires_at = retention_expires_at - interval '1 s'": (
        "lengthened"
    ),
    "UPDATE receipts SET not_due_before = not_due_before - interval '1 s'": "lengthened",
    "UPDATE receipts SET tenant_id = (SELECT id FROM tenants WHERE slug = 'other')": "keeps its",
    "UPDATE receipts SET object_name = object_name || 'x'": "keeps its",
    "UPDATE receipts SET generation = 1": "keeps its",
    "UPDATE receipts SET checksum = 'x'": "keeps its",
    "UPDATE receipts SET never_locked = true": "stays locked",
    "DELETE FROM receipts WHERE reference = 'unexpired'": "not due",
    "DELETE FROM receipts WHERE reference = 'held'": "under a hold",
    "DELETE FROM receipts WHERE reference = 'unrecorded'": "no final event",
    "UPDATE receipt_versions SET amount = 1": "cannot be changed",
    "DELETE FROM receipt_versions": "only with its receipt",
    "DELETE FROM legal_holds": "never deleted",
    "DELETE FROM legal_hold_placements": "active placement",
    "UPDATE legal_hold_placements SET receipt_id = receipt_id": "cannot be changed",
    "UPDATE legal_holds SET released_at = now() - interval '1 s'": "backdated",
    "UPDATE legal_holds SET scope = 'range', date_to = '2000-01-01'": "never narrowed",
    "UPDATE legal_holds SET reason = 'Another'": "keeps its",
    "INSERT INTO legal_holds (tenant_id, reason, released_at) SELECT id, 'x', now() FROM tenants": (
        "already released"
    ),
    "UPDATE tenants SET term_years = 7": "lengthened",
    "INSERT INTO fiscal_years (tenant_id, starts_on, ends_on)"
    " SELECT id, '2013-03-31', '2014-03-30' FROM tenants": "never_overlap",
}
PUBLIC = {
    "tenants": "slug",
    "fiscal_years": "tenant_id",
    "receipts": (
        "tenant_id reference transaction_date received_on amount counterparty"
        " object_name retention_expires_at"
    ),
    "receipt_versions": "salt",
    "legal_holds": "released_at confirmed_at",
    "legal_hold_placements": "hold_id receipt_id",
    "deletion_events": (
        "tenant_id receipt_id object_name reason gcs_delete_status sweep_triggered_reason"
    ),
    "audit_log": "tenant_id event actor_id",
    "sweep_checkpoint": "tenant_id last_processed_receipt_id last_processed_at status",
    "sweep_runs": "tenant_id trigger",
    "dead_letters": "cause",
    "orphan_detections": "kind",
    "users": "email deleted_at tombstoned_at",
}


@pytest.fixture
def tenant(gcs):
    """Three receipts that one rule each protects, and one that none does."""
    tenant, _other = make_tenant(), make_tenant("other")
    make_receipt(gcs, tenant, reference="unrecorded")
    held, free = (make_receipt(gcs, tenant, reference=name) for name in ("held", "free"))
    unexpired = make_receipt(gcs, tenant, reference="unexpired", expires_in_days=1)
    disposals.record_final([held, free, unexpired], DeleteStatus.LOST)
    placing.place(tenant, "Tax audit", receipt_ids=[held.id])
    return tenant


def refusal(statement):
    try:
        with transaction.atomic():
            sql(statement)
            transaction.set_rollback(True)
    except IntegrityError as error:
        return str(error)
    return "allowed"


@pytest.mark.parametrize("ignoring_triggers", [False, True])
def test_plain_sql_cannot_break_a_rule(tenant, ignoring_triggers):
    if ignoring_triggers:
        sql(f"SELECT set_config('pgtrigger.ignore', {ALL_TRIGGERS}, false)")
    answers = {statement: refusal(statement) for statement in REFUSED}
    assert {s: answer for s, answer in answers.items() if REFUSED[s] not in answer} == {}


def test_plain_sql_can_do_what_the_rules_allow(tenant):
    for statement in (
        "DELETE FROM receipts WHERE reference = 'free'",
        "UPDATE receipts SET retention_expires_at = retention_expires_at + interval '1 s'",
        "UPDATE legal_holds SET scope = 'tenant'",
        (
            "INSERT INTO fiscal_years (tenant_id, starts_on, ends_on)"
            " SELECT id, '2013-04-01', '2014-03-31' FROM tenants"
        ),
    ):
        assert refusal(statement) == "allowed"


def test_only_the_listed_values_can_be_stored(tenant):
    SweepCheckpoint.objects.create(tenant=tenant, status="completed")
    SweepRun.objects.create(tenant=tenant, trigger="daily_sweep")
    DeadLetter.objects.create(cause="x", error_class="unknown")
    Orphan.objects.create(kind="stray_object", subject="x")
    columns = """tenants.status tenants.kind fiscal_years.loss receipts.checksum_algorithm
        legal_holds.scope deletion_events.reason deletion_events.gcs_delete_status
        deletion_events.sweep_triggered_reason sweep_checkpoint.status sweep_runs.trigger
        sweep_runs.status dead_letters.error_class dead_letters.status orphan_detections.kind
        orphan_detections.status"""
    statements = ["UPDATE {} SET {} = 'bogus'".format(*name.split(".")) for name in columns.split()]
    statements += [
        "UPDATE tenants SET term_years = 8",
        "UPDATE tenants SET year_end_month = 4",
        "UPDATE receipts SET retention_expires_at = retention_expires_at + interval '1 ms'",
        "UPDATE receipts SET object_name = '_retention/' || id",
        "UPDATE audit_log SET tenant_id = NULL",
        "UPDATE dead_letters SET status = 'dismissed'",
    ]
    with triggers_off():
        assert [s for s in statements if "check constraint" not in refusal(s)] == []


def test_a_receipt_has_one_final_event_at_most(tenant):
    with pytest.raises(IntegrityError, match="deletion_events_one_final"):
        disposals.record_final([Receipt.objects.get(reference="free")], DeleteStatus.SUCCESS)


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO legal_holds (tenant_id, reason) SELECT id, 'Audit' FROM tenants",
        (
            "INSERT INTO legal_hold_placements (hold_id, receipt_id)"
            " SELECT h.id, r.id FROM legal_holds h, receipts r WHERE reference = 'free'"
        ),
        "UPDATE legal_holds SET scope = 'tenant'",
        "UPDATE fiscal_years SET loss = 'yes'",
        "UPDATE tenants SET status = 'suspended'",
        "UPDATE receipts SET transaction_date = '2012-07-01'",
    ],
)
def test_plain_sql_that_keeps_more_waits_for_the_chunk_in_flight(tenant, statement):
    with elsewhere() as pool, database.locked("hold", tenant.id, shared=True):
        writing = pool.submit(sql, statement)
        wait_for_a_waiter()
        assert not writing.done()
    writing.result()


def test_the_public_tables_and_columns_keep_their_names(db):
    found = sql("SELECT table_name, column_name FROM information_schema.columns")
    assert {(t, c) for t, columns in PUBLIC.items() for c in columns.split()} <= set(found)
    assert not {("deletion_events", "amount"), ("deletion_events", "counterparty")} & set(found)
