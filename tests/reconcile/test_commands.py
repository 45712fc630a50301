import json
from pathlib import Path

from django.core.management import call_command

from retention import reconcile
from retention.models import Receipt
from tests.reconcile.support import about, open_now, resolve


def imported(tenant, folder, count):
    for number in range(count):
        (folder / f"{number}.pdf").write_bytes(b"%%PDF-1.7 %d" % number)
    index = folder / "index.csv"
    index.write_text("reference,file\n" + "".join(f"R{n},{n}.pdf\n" for n in range(count)))
    call_command("import_receipts", tenant.slug, str(index), "--files", str(folder), "--noinput")
    return list(Receipt.objects.all())


def test_a_folder_store_is_reconciled_and_resolved(manage, settings, tenant, tmp_path):
    root = Path(settings.RETENTION_STORAGE)
    lost, _kept = imported(tenant, tmp_path, 2)
    (root / lost.object_name).unlink()
    (root / "[red]\x1b[2J.txt").write_text("stray")

    found = manage("reconcile", "--deep", "--json", "--tenant", "acme")
    result = json.loads(found.stdout)
    assert (found.returncode, result["open"], result["hashed"]) == (1, 1, 1)
    orphan = result["orphans"][0]["id"]
    assert "acknowledge-loss: " in manage("resolve_orphan", orphan).stdout
    done = manage("resolve_orphan", orphan, "acknowledge-loss", "--note", "Disk fault")
    assert (done.returncode, done.stdout) == (0, "Resolved: acknowledge-loss.\n")
    assert manage("reconcile", "--ignore-prefix", "[red]").returncode == 0
    table = manage("reconcile")
    assert (table.returncode, "[red] [2J.txt" in table.stdout) == (1, True)


def test_an_unmounted_folder_is_one_line_and_no_orphans(manage, tenant, tmp_path):
    imported(tenant, tmp_path, 1)
    (tmp_path / "empty").mkdir()
    result = manage("reconcile", env={"RETENTION_STORAGE": tmp_path / "empty"})
    assert (result.returncode, result.stdout, open_now()) == (1, "", set())
    assert result.stderr.count("marker") == 1


def test_a_folder_that_was_never_written_to_is_in_order(db, settings, tmp_path):
    settings.RETENTION_STORAGE = str(tmp_path / "not-yet")
    assert reconcile.run().finished_at


def test_an_edited_file_is_both_a_loss_and_a_mismatch(settings, tenant, tmp_path):
    [receipt] = imported(tenant, tmp_path, 1)
    (Path(settings.RETENTION_STORAGE) / receipt.object_name).write_bytes(b"edited")
    reconcile.run()
    assert open_now() == about("missing_object", receipt) | about("content_mismatch", receipt)
    resolve("acknowledge-loss", tenant.orphan_set.get(kind="missing_object"))
    assert open_now() == set()
