import re
from pathlib import Path
from uuid import uuid4

import pytest

import retention
from retention import terms
from retention.admin.display import url_of
from retention.admin.events import NAMES
from retention.audit import log
from retention.holds import placing
from retention.models import AuditEntry, DeletionEvent, LegalHold
from tests.console.support import inspector, officer, signed_in
from tests.factories import DAY, make_receipts, make_tenant

EVENTS, LOG = "/admin/retention/deletionevent/", "/admin/retention/auditentry/"


@pytest.fixture
def swept(gcs, manage):
    """The events of one receipt destroyed and one held, and the officer who held it."""
    tenant = make_tenant()
    user, (gone, held) = officer(tenant), make_receipts(gcs, tenant, 2)
    placing.place(tenant, "Lawsuit", actor=user, receipt_ids=[held.id])
    assert manage("run_sweep").returncode == 0
    return *(DeletionEvent.objects.get(receipt_id=each.id) for each in (gone, held)), user


def listed(client, url, **query):
    return set(client.get(url, query).context["cl"].result_list)


def test_deletion_events_are_filtered_and_explained(swept):
    gone, kept, user = swept
    client, day = signed_in(user), terms.day_of(gone.occurred_at)

    assert listed(client, EVENTS, run=gone.run_id, until=day + DAY) == {gone, kept}
    assert listed(client, EVENTS, hold=LegalHold.objects.get().id) == {kept}
    assert listed(client, EVENTS, gcs_delete_status="success", since=day, until=day) == {gone}
    assert listed(client, EVENTS, reference=kept.reference) == {kept}
    assert listed(client, EVENTS, run=uuid4()) == listed(client, EVENTS, until=day - DAY) == set()
    assert "valid UUID" in client.get(EVENTS, {"run": "x"}).text
    assert gone.checksum in client.get(url_of(gone)).text
    assert "Lawsuit" in client.get(url_of(kept)).text
    assert "Lawsuit" not in signed_in(inspector(kept.tenant)).get(url_of(kept)).text


def test_the_log_is_filtered_and_links_a_destroyed_receipt_to_its_evidence(swept):
    gone, _kept, user = swept
    client = signed_in(user)

    def events(**query):
        return {entry.event for entry in listed(client, LOG, **query)}

    assert events(subject=gone.reference) == {"receipt.stored", "receipt.destroyed"}
    assert events(actor=user.email.upper()) == events(event="hold.placed") == {"hold.placed"}
    assert events(actor="nobody@example.com") == events(subject="unknown") == set()
    entry = AuditEntry.objects.get(event="receipt.destroyed")
    for words in ("Receipt destroyed", entry.hash, url_of(gone)):
        assert words in client.get(url_of(entry)).text


def test_an_event_without_a_name_is_shown_raw(db):
    tenant = make_tenant()
    log.record(tenant.id, "something.new", uuid4(), None)

    assert "something.new" in signed_in(officer(tenant)).get(LOG).text


def test_every_event_in_the_source_has_a_name():
    """Finds the literals of each known kind of subject, and any that is passed straight in."""
    kinds = "|".join({part for name in NAMES for part in name.split(".")[:-1]} - {"drill"})
    literal = rf'"((?:{kinds})\.[a-z_.]+)"|log\.(?:record|Entry)\([^"()]*"([a-z_]+\.[a-z_.]+)"'
    sources = [path.read_text() for path in Path(retention.__file__).parent.rglob("*.py")]
    sources = [re.sub(r'logger\.\w+\(\s*"', "", text) for text in sources]  # not the audit log
    used = {"".join(match) for text in sources for match in re.findall(literal, text)}

    unnamed = {e for e in used if not {e, f"account.{e}"} & NAMES.keys()}

    assert not unnamed, "Add these to retention.admin.events.NAMES."
