import pytest

from retention import tasks
from retention.alerts import dead_letters
from retention.classifier import Verdict
from retention.models import AuditEntry, DeadLetter, Job, Receipt
from tests.console.support import confirm, officer, operator, signed_in
from tests.factories import make_receipt, make_tenant

LIST = "/admin/retention/deadletter/"
pytestmark = pytest.mark.usefixtures("db")


def fail(tenant, cause="access_denied", message="403", subject=None):
    dead_letters.record("sweep", tenant.id, {subject: Verdict("permanent", cause, message)})
    return DeadLetter.objects.get(cause=cause, status="open")


def test_an_officer_sees_the_cause_and_only_their_own_hits(gcs):
    acme, other = make_tenant(), make_tenant("bystander")
    receipt = make_receipt(gcs, acme)
    fail(other, message="their secret")
    letter = fail(acme, message="<b>ours</b>", subject=receipt.id)
    dead_letters.dismiss(letter, "a note on the others", None)

    page = signed_in(officer(acme)).get(f"{LIST}{letter.id}/change/").text

    for shown in ("The store refused our credentials", receipt.reference, "&lt;b&gt;ours"):
        assert shown in page
    whole = signed_in(operator()).get(f"{LIST}{letter.id}/change/").text
    for hidden in ("their secret", "Bystander", "a note on the others"):
        assert hidden not in page
        assert hidden in whole


def test_an_officer_retries_only_their_own_tenant(gcs):
    acme, other = make_tenant(), make_tenant("other")
    make_receipt(gcs, acme)
    theirs = make_receipt(gcs, other)
    fail(other)
    letter = fail(acme)

    confirm(signed_in(officer(acme)), f"{LIST}{letter.id}/retry/")
    tasks.relay()

    assert list(Receipt.objects.all()) == [theirs]
    assert DeadLetter.objects.get().status == "open"


def test_bulk_dismissal_needs_a_note_and_leaves_a_shared_letter_open():
    acme = make_tenant()
    fail(make_tenant("other"))
    shared, own = fail(acme), fail(acme, "bucket_missing")
    client = signed_in(officer(acme))
    chosen = {"action": "dismiss_chosen", "_selected_action": [shared.id, own.id]}

    assert "also hit others: 1" in confirm(client, LIST, **chosen).text
    assert not DeadLetter.objects.filter(status="dismissed").exists()
    confirm(client, LIST, note="Known", **chosen)

    assert list(DeadLetter.objects.filter(status="dismissed")) == [own]
    assert AuditEntry.objects.filter(event="dead_letter.dismissed").count() == 1


def test_bulk_retry_queues_the_work_of_each_letter():
    tenants = [make_tenant(), make_tenant("other")]
    chosen = [fail(tenants[0]).id, fail(tenants[1], "bucket_missing").id]

    confirm(signed_in(operator()), LIST, action="retry_chosen", _selected_action=chosen)

    assert {job.tenant for job in Job.objects.filter(kind="sweep")} == set(tenants)
