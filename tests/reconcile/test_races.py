"""Work in progress is never an orphan."""

from django.core.management import call_command

from retention import reconcile
from retention.models import FiscalYear, Orphan, PendingUpload, Receipt
from retention.reconcile import receipts
from retention.tenants import extending
from tests.factories import days_from_now, make_receipt, make_receipts
from tests.reconcile.support import about, only_open, open_now, resolve
from tests.sweep.support import elsewhere, finals, sweep, wait_for_a_waiter


def start_import(pool, tenant, folder, row):
    (folder / "a.pdf").write_bytes(b"%PDF-1.7 a")
    (folder / "index.csv").write_text(row)
    arguments = (tenant.slug, str(folder / "index.csv"), "--files", str(folder), "--noinput")
    return pool.submit(call_command, "import_receipts", *arguments)


def test_an_upload_is_no_stray_until_it_has_been_abandoned(gcs, tenant, tmp_path):
    make_receipt(gcs, tenant)
    with elsewhere(gcs) as pool:
        pause = gcs.pause("upload", after=True)
        importing = start_import(pool, tenant, tmp_path, "reference,file\nA,a.pdf\n")
        pause.wait()
        assert (reconcile.run().listed, open_now()) == (2, set())
        PendingUpload.objects.update(created_at=days_from_now(-2))
        assert reconcile.run().open_orphans["stray_object"] == 1
        pause.release()
        importing.result()
    assert (reconcile.run().healed, open_now()) == (1, set())


def test_a_prefix_that_is_being_adopted_is_not_stray(gcs, tenant, tmp_path):
    make_receipt(gcs, tenant)
    gcs.seed_many(["old/1", "old/2", "junk/1"])
    with elsewhere(gcs) as pool:
        pause = gcs.pause("patch", after=True)
        importing = start_import(pool, tenant, tmp_path, "reference,object\nA,old/1\n")
        pause.wait()
        reconcile.run()
        assert open_now() == {("stray_object", "junk/")}
        pause.release()
        importing.result()
    reconcile.run()
    assert Orphan.objects.get(subject="old/").details["examples"] == ["old/2"]


def test_a_sweep_between_its_delete_and_its_commit_is_waited_for(gcs, tenant):
    receipt = make_receipt(gcs, tenant)
    with elsewhere(gcs) as pool:
        pause = gcs.pause("delete", after=True)
        sweeping = pool.submit(sweep)
        pause.wait()
        reconciling = pool.submit(reconcile.run)
        wait_for_a_waiter()
        pause.release()
        sweeping.result(), reconciling.result()
    assert (finals(), Orphan.objects.count()) == ({receipt.id: "success"}, 0)


def test_objects_swept_after_they_were_listed_have_not_reappeared(gcs, tenant):
    make_receipts(gcs, tenant, 7)
    run = reconcile.run(watch=lambda progress: Receipt.objects.exists() and sweep())
    assert (run.listed, len(finals()), Orphan.objects.count()) == (7, 7, 0)


def test_an_extension_is_no_mismatch_while_it_runs_or_after_it_was_cut_short(gcs, tenant):
    running, cut_short = make_receipts(gcs, tenant, 2)
    later = days_from_now(400)
    FiscalYear.objects.update(expires_at=later, due_at=later)
    gcs.update(cut_short.object_name, retain_until=later)
    reconcile.run()
    with elsewhere(gcs) as pool:
        pause = gcs.pause("patch", name=running.object_name, after=True)
        extension = pool.submit(extending.extend, tenant)
        pause.wait()
        FiscalYear.objects.update(settled=False)  # edited again meanwhile
        reconcile.run()
        pause.release()
        assert extension.result().extended == 2
    assert not Orphan.objects.exists()


def test_a_row_that_moved_during_the_look_is_left_undecided(gcs, tenant):
    receipt, later = make_receipt(gcs, tenant), days_from_now(400)
    with elsewhere(gcs) as pool:
        pause = gcs.pause("get", name=receipt.object_name, after=True)
        looking = pool.submit(receipts.examine, tenant.id, [receipt.id])
        pause.wait()
        gcs.update(receipt.object_name, retain_until=later)
        Receipt.objects.update(retention_expires_at=later)
        pause.release()
        looking.result()
    assert not Orphan.objects.exists()


def test_a_look_from_before_a_resolution_does_not_reopen_it(gcs, tenant):
    receipt = make_receipt(gcs, tenant, expires_in_days=9)
    gcs.update(receipt.object_name, retain_until=None)
    reconcile.run()
    assert open_now() == about("lock_mismatch", receipt)
    with elsewhere(gcs) as pool:
        pause = gcs.pause("get", name=receipt.object_name, after=True)
        looking = pool.submit(reconcile.run)
        pause.wait()
        resolve("extend-lock", only_open())
        pause.release()
        looking.result()
    assert Orphan.objects.count() == 1
