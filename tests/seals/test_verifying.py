import json
from datetime import date

import pytest

from retention import corrections, proof
from retention.admin import events
from retention.audit import seals, shelf
from retention.models import AuditEntry, Receipt
from tests.conftest import ROOT
from tests.factories import make_receipts, make_tenant
from tests.seals.support import recompute, review, tamper, verified
from tests.sweep.support import sweep

EDIT = """UPDATE audit_log SET text = replace(text, '"details":{', '"details":{"a":1,')
    WHERE sequence = 4"""
SWAP = """UPDATE audit_log SET sequence = 99 WHERE sequence = 2;
    UPDATE audit_log SET sequence = 2 WHERE sequence = 3;
    UPDATE audit_log SET sequence = 3 WHERE sequence = 99"""


@pytest.fixture
def tenant(gcs):
    """Entries 1 to 3 store what is kept, 4 stores what 5 destroys, and 6 corrects the first."""
    tenant = make_tenant()
    kept = make_receipts(gcs, tenant, 3, expires_in_days=90)
    seals.seal(tenant.id)
    make_receipts(gcs, tenant, 1)
    sweep()
    corrections.correct(kept[0], {"amount": 1200}, "Misread", version=1)
    seals.seal(tenant.id)
    return tenant


def of_entry(sequence):
    return f"(SELECT subject_id FROM audit_log WHERE sequence = {sequence})"


def test_an_honest_history_verifies(tenant):
    receipt = Receipt.objects.first()
    corrections.void(receipt, "Twice", withhold=True)
    corrections.restore(receipt, "It was not")
    corrections.keep(receipt, date(2060, 1, 1), "A building")
    result = verified(tenant)
    assert (result.problems, result.records) == ([], 8)
    assert result.finding == proof.Finding(entries=9, sealed_to=6, forks=[], fault=None)


@pytest.mark.parametrize(
    ("statement", "entry", "words"),
    [
        (EDIT, 4, "text does not match"),
        ("DELETE FROM audit_log WHERE sequence = 2", 2, "is missing"),
        (SWAP, 2, "edited or moved"),
        ("DELETE FROM audit_log WHERE sequence > 4", 5, "the log ends"),
        ("UPDATE audit_log SET event = 'receipt.store_' WHERE sequence = 3", 3, "columns"),
        ("UPDATE audit_log SET occurred_at = now() WHERE sequence = 3", 3, "columns"),
        (f"UPDATE receipts SET amount = 1 WHERE id = {of_entry(1)}", 6, "latest version"),
        (f"UPDATE receipt_versions SET amount = 1 WHERE receipt_id = {of_entry(2)}", 2, "logged"),
        ("DELETE FROM receipt_versions WHERE number = 2", 1, "latest version"),
        (f"DELETE FROM receipts WHERE id = {of_entry(3)}", 3, "no disposal accounts"),
        ("UPDATE deletion_events SET last_day = '2001-01-01'", 5, "event that was edited"),
        ("DELETE FROM deletion_events", 4, "no disposal accounts"),
    ],
)
def test_tampering_names_the_first_bad_entry(tenant, statement, entry, words):
    tamper(statement)
    fault = verified(tenant).finding.fault
    assert fault.sequence == entry
    assert words in fault.message


def test_rows_that_the_log_never_told_of_are_found(tenant):
    tamper("DELETE FROM audit_log WHERE sequence = 6")
    assert "not in the log" in verified(tenant).problems[1]
    tamper("DELETE FROM audit_log WHERE sequence = 5")
    tamper("UPDATE receipts SET amount = 1100; DELETE FROM receipt_versions WHERE number = 2")
    assert "final deletion event that is not in the log" in verified(tenant).problems[1]


def test_a_recomputed_chain_contradicts_its_seals_even_from_leaves_alone(tenant):
    tamper(EDIT)
    recompute(tenant)
    fault = verified(tenant).finding.fault
    assert (fault.sequence, "seal 2" in fault.message) == (4, True)
    leaves = AuditEntry.objects.order_by("sequence").values_list("sequence", "leaf")
    sealed = [seal.said for seal in shelf.read_all(tenant.id)]
    assert proof.check(((n, None, leaf, None) for n, leaf in leaves), sealed).fault == fault


def test_a_fork_is_told_for_ever_and_excuses_no_broken_entry(tenant, manage):
    tamper(EDIT)
    recompute(tenant)
    review()
    corrections.void(Receipt.objects.first(), "Twice")
    seals.seal(tenant.id)
    done = manage("verify_audit", "--tenant", "acme")
    assert done.returncode == 0
    assert "forked after entry 3" in done.stdout
    tamper(EDIT)
    failed = manage("verify_audit", "--json")
    assert failed.returncode == 1
    assert json.loads(failed.stdout)["chains"]["acme"]["first_bad_entry"] == 4


def test_a_fork_entry_that_no_seal_knows_excuses_nothing(tenant):
    tamper("DELETE FROM audit_log WHERE sequence = 6")
    fork = proof.Fork(6, 3, 6, 1, 9)
    seals.log.record(tenant.id, "log.forked", tenant.id, None, **fork._asdict())
    assert "contradict seal 2" in verified(tenant).problems[0]
    assert not sweep().clean


def test_an_imported_receipt_whose_object_was_swapped_is_found(manage, tmp_path):
    make_tenant()
    (tmp_path / "a.pdf").write_bytes(b"%PDF-1.4 a")
    (tmp_path / "index.csv").write_text("file,date,amount\na.pdf,2024-05-01,1100\n")
    assert (
        manage("import_receipts", "acme", tmp_path / "index.csv", "--files", tmp_path).returncode
        == 0
    )
    assert manage("verify_audit").returncode == 0
    tamper("UPDATE receipts SET generation = generation + 1")
    done = manage("verify_audit")
    assert (done.returncode, "its object is not" in done.stdout) == (1, True)


def test_the_manual_lists_every_event_that_the_console_names():
    manual = (ROOT / "docs" / "audit-log.md").read_text()
    assert [event for event in events.NAMES if f"`{event}`" not in manual] == []
