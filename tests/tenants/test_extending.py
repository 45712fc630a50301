import random
from datetime import date
from functools import partial

import pytest

from retention import db, slices, store, tasks
from retention.errors import Refused
from retention.models import AuditEntry, FiscalYear, Job, Loss, Orphan, Receipt, TenantStatus
from retention.storage.errors import PreconditionFailed, StoreError
from retention.storage.protocol import Deletion
from retention.tenants import editing, effects, extending, shaping
from retention.tenants.calendar import Calendar
from retention.terms import DAY, YearEnd
from tests.factories import days_from_now
from tests.tenants.support import (
    OLD,
    OLD_END,
    SEPTEMBER,
    company,
    dates,
    due,
    midnight,
    stored,
    years_ago,
)

pytestmark = pytest.mark.usefixtures("chunks_of_two")


class Year:
    """A 7-year tenant's year that is past its 7 years, and short of its 10."""

    def __init__(self, gcs, slug="acme"):
        began = years_ago(9)
        self.tenant, self.end = company(slug), date(began + 1, 3, 31)
        self.seven, self.ten = midnight(began + 8, 7, 2), midnight(began + 11, 7, 2)
        self.receipts = stored(gcs, self.tenant, date(began, 6, 1), 5)
        self.set = partial(shaping.set_fiscal_year, self.tenant, self.end)


@pytest.fixture
def year(gcs):
    return Year(gcs)


def logged():
    return AuditEntry.objects.filter(event="receipt.extended").count()


def test_a_loss_extends_locks_and_rows_once_and_spares_a_bystander(gcs, year):
    bystander = Year(gcs, "other")
    effect = effects.preview(year.tenant, partial(year.set, loss=Loss.YES))
    assert (effect.locks, effect.latest_lock, effect.made_due) == (5, year.ten, 0)
    assert extending.extend(year.tenant).extended == 0
    year.set(loss=Loss.YES)
    assert [extending.extend(year.tenant).extended for _ in range(2)] == [5, 0]
    assert dates(gcs, year.receipts) == {(year.ten, year.ten)}
    assert dates(gcs, bystander.receipts) == {(year.seven, year.seven)}
    assert logged() == 5


def test_no_loss_makes_receipts_due_only_after_the_grace(year):
    assert due(year.tenant) == 0
    assert effects.preview(year.tenant, partial(year.set, loss=Loss.NO)).made_due == 5
    assert days_from_now(29) < year.set(loss=Loss.NO).due_at < days_from_now(31)
    assert due(year.tenant) == 0


def test_without_a_grace_no_loss_makes_them_due_at_once(year, settings):
    settings.RETENTION_GRACE_DAYS = 0
    year.set(loss=Loss.NO)
    assert due(year.tenant) == 5


def test_resuming_a_tenant_gets_the_grace(gcs):
    tenant = company(years=10)
    stored(gcs, tenant, OLD)
    assert due(tenant) == 1
    editing.set_tenant(tenant, status=TenantStatus.SUSPENDED)
    resume = partial(editing.set_tenant, tenant, status=TenantStatus.ACTIVE)
    assert effects.preview(tenant, resume).made_due == 1
    resume()
    assert due(tenant) == 0


def test_an_edit_in_plain_sql_is_carried_out_by_the_outbox(gcs, year):
    db.scalar("UPDATE tenants SET term_years = 10 RETURNING 1")
    assert tasks.relay() == 0
    assert dates(gcs, year.receipts) == {(year.ten, year.ten)}
    assert not Job.objects.exists()


def test_an_absurd_edit_in_plain_sql_moves_no_lock_and_can_be_corrected(gcs, year):
    db.scalar("UPDATE fiscal_years SET extension_months = 600 RETURNING 1")
    with pytest.raises(Refused, match="not 600"):
        extending.extend(year.tenant)
    assert dates(gcs, year.receipts) == {(year.seven, year.seven)}
    assert year.set(extension_months=0).settled


def test_a_deleted_year_is_made_again_with_the_grace(gcs):
    tenant = company(years=10)
    stored(gcs, tenant, OLD)
    FiscalYear.objects.all().delete()
    extending.extend(tenant)
    assert FiscalYear.objects.get().due_at > days_from_now(29)


def test_a_stopped_extension_resumes(gcs, year):
    year.set(loss=Loss.YES)
    with slices.limited_to(0), pytest.raises(slices.Deferred):
        extending.extend(year.tenant)
    assert dates(gcs, year.receipts) == {(year.seven, year.seven), (year.ten, year.ten)}
    assert extending.extend(year.tenant).extended == 3


def test_a_row_never_moves_ahead_of_a_lock_whose_reply_was_lost(gcs, year):
    year.set(loss=Loss.YES)
    gcs.lose_reply("patch", count=None)
    with pytest.raises(StoreError):
        extending.extend(year.tenant)
    assert dates(gcs, year.receipts) == {(year.seven, year.seven), (year.seven, year.ten)}
    gcs.clear_faults()
    assert extending.extend(year.tenant).extended == logged() == 5


@pytest.mark.parametrize("loss", [Loss.YES, Loss.UNKNOWN])
def test_a_delete_on_the_wire_fails_once_the_term_is_longer(gcs, year, settings, loss):
    settings.RETENTION_GRACE_DAYS = 0
    year.set(loss=Loss.NO)
    Receipt.objects.update(disposal_intent_at=db.now())
    item = gcs.get(name := year.receipts[0].object_name)
    late = Deletion(name, item.generation, item.metageneration)
    year.set(loss=loss)
    extending.extend(year.tenant)
    assert isinstance(store.configured().delete([late])[0], PreconditionFailed)
    assert not Receipt.objects.exclude(disposal_intent_at=None).exists()


def test_a_missing_object_keeps_its_date_and_is_named(gcs, year):
    lost = year.receipts[0]
    gcs.remove(lost.object_name)
    year.set(loss=Loss.YES)
    assert extending.extend(year.tenant) == extending.Extension(4, 1, [lost.reference])
    assert Receipt.objects.get(id=lost.id).retention_expires_at == year.seven
    assert Orphan.objects.get().receipt_id == lost.id


@pytest.mark.parametrize("locked", [True, False])
def test_a_longer_lock_is_adopted(gcs, year, locked):
    longer = year.ten + 9 * DAY
    gcs.update(year.receipts[0].object_name, retain_until=longer, locked=locked)
    year.set(loss=Loss.YES)
    extending.extend(year.tenant)
    assert dates(gcs, year.receipts[:1]) == {(longer, longer)}


def test_a_date_that_is_past_takes_no_lock(gcs):
    tenant = company()
    locked, bare = stored(gcs, tenant, OLD), stored(gcs, tenant, OLD, never_locked=True)
    gcs.update(bare[0].object_name, retain_until=None)
    shaping.set_fiscal_year(tenant, OLD_END, loss=Loss.YES)
    extending.extend(tenant)
    assert dates(gcs, locked) == {(midnight(2020, 7, 2),) * 2}
    assert dates(gcs, bare) == {(midnight(2023, 7, 2), None)}


def test_a_year_end_moved_to_september_extends_only_the_receipts_that_it_moves_later(gcs):
    tenant, began = company(), years_ago(2)
    summer, winter = (stored(gcs, tenant, date(began, month, 1)) for month in (6, 12))
    editing.set_tenant(tenant, year_end=SEPTEMBER, year_end_from=date(began, 4, 1))
    extending.extend(tenant)
    assert dates(gcs, summer) == {(midnight(began + 8, 7, 2),) * 2}
    assert dates(gcs, winter) == {(midnight(began + 9, 1, 1),) * 2}


def test_whatever_the_edits_each_lock_covers_its_term_and_never_shrinks(gcs):
    chance, tenant, first = random.Random(1), company(), date(years_ago(5), 1, 1)
    for _ in range(5):
        stored(gcs, tenant, first + chance.randrange(1000) * DAY)
    for _ in range(6):
        before = dict(Receipt.objects.values_list("id", "retention_expires_at"))
        day, end = first + chance.randrange(1000) * DAY, YearEnd(chance.randint(1, 12), 20)
        editing.set_tenant(tenant, year_end=end, year_end_from=day)
        shaping.set_fiscal_year(tenant, end.on_or_after(day), loss=chance.choice(Loss.values))
        extending.extend(tenant)
        for receipt in Receipt.objects.all():
            [(row, lock)] = dates(gcs, [receipt])
            term = Calendar(tenant).term_of(receipt).fiscal_year.expires_at
            assert row == lock >= max(before[receipt.id], term)
