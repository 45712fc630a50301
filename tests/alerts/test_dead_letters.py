import json

import pytest

from retention import chain, db, tasks
from retention.alerts import dead_letters
from retention.errors import Refused
from retention.models import AuditEntry, DeadLetter, Job, User
from retention.outbox import queue
from tests.alerts.support import DENIED, fail_sweep, kinds
from tests.factories import make_receipt, make_tenant
from tests.sweep.support import assert_fates, sweep

pytestmark = pytest.mark.usefixtures("db")


def events(letter):
    entries = AuditEntry.objects.filter(subject_id=letter.id).order_by("occurred_at")
    return list(entries.values_list("tenant__slug", "event"))


def test_a_retry_sweeps_again_and_its_success_closes_the_letter(gcs):
    receipt = make_receipt(gcs, make_tenant())
    gcs.fail("delete", 403, "forbidden")
    sweep()
    letter = DeadLetter.objects.get()
    assert dead_letters.retry(letter, None) == 1
    tasks.relay()
    assert_fates(gcs, destroyed=[receipt])
    assert DeadLetter.objects.get().status == "retried"
    assert events(letter) == [
        ("acme", "dead_letter.retry_requested"),
        ("acme", "dead_letter.closed"),
    ]
    assert kinds() == ["dead_letter"]


def test_an_officer_acts_only_for_their_own_tenants():
    own, other = make_tenant("own"), make_tenant("other")
    letter = fail_sweep(own, other)
    dead_letters.retry(letter, None, [own.id])
    assert [job.tenant for job in Job.objects.filter(kind=queue.SWEEP)] == [own]
    with pytest.raises(Refused, match="Only the operator"):
        dead_letters.dismiss(letter, "Not ours", None, [own.id])
    assert events(letter) == [("own", "dead_letter.retry_requested")]


def test_a_retry_brings_a_failed_job_forward():
    job = queue.enqueue("anything")
    queue.postpone(job, 900)
    dead_letters.record(job.kind, None, {job.id: DENIED})
    letter = DeadLetter.objects.get()
    dead_letters.retry(letter, None)
    assert Job.objects.get(id=job.id).run_after <= db.now()
    assert events(letter) == [(None, "system.dead_letter.retry_requested")]


def test_a_dismissal_is_logged_as_a_digest_and_a_recurrence_is_news():
    tenants, actor = [make_tenant("a"), make_tenant("b")], User.objects.create()
    letter = fail_sweep(*tenants)
    with pytest.raises(Refused, match="note"):
        dead_letters.dismiss(letter, " ", actor)
    dead_letters.dismiss(letter, "Key rotated", actor)
    entries = AuditEntry.objects.filter(event="dead_letter.dismissed", actor=actor)
    assert {entry.tenant for entry in entries} == set(tenants)
    assert {e.details["note"] for e in entries} == {chain.digest(letter.salt, note="Key rotated")}
    with pytest.raises(Refused, match="already closed"):
        dead_letters.retry(letter, actor)
    assert fail_sweep(tenants[0]) != letter
    assert kinds() == ["dead_letter"] * 2


def test_the_command_lists_retries_and_dismisses(manage):
    letter = fail_sweep(make_tenant())
    assert "The store refused our credentials" in manage("dead_letters").stdout
    assert "Jobs queued: 1" in manage("dead_letters", "retry", letter.id).stdout
    assert manage("dead_letters", "dismiss", letter.id).returncode == 1
    done = manage("dead_letters", "dismiss", letter.id, "--note", "Known", "--json")
    assert json.loads(done.stdout)["status"] == "dismissed"
