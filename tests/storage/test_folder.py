import errno
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from retention.storage.errors import ObjectLocked, ObjectMissing, StoreError
from retention.storage.folder import FolderStore
from retention.storage.protocol import Change, Deletion, Ref, StoredObject
from tests.storage.support import DAY, NOW, Clock, change, delete, kinds, names, put, upload

SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "deep" / "store"


@pytest.fixture
def store(root):
    return FolderStore(root, clock=Clock())


def files(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def test_a_document_is_an_ordinary_file_and_leaves_nothing_behind(store, root):
    stored = put(store, "2024/a.pdf", b"receipt")

    assert (root / "2024/a.pdf").read_bytes() == b"receipt"
    assert files(root) == [".store/records/2024/a.pdf.json", "2024/a.pdf"]
    delete(store, stored)
    assert files(root) == []


def test_a_folder_in_format_1_opens(store, root):
    (root / ".store/records").mkdir(parents=True)
    (root / "a").write_bytes(b"123456789")
    (root / ".store/records/a.json").write_text(
        '{"format": 1, "generation": 17, "metageneration": 3, "size": 9, "crc32c": "e3069283",'
        ' "md5": "25f9e794323b453885f5181f1b624d0b", "content_type": "application/pdf",'
        ' "created_at": "2030-04-01T00:00:00+00:00", "retain_until": "2030-04-02T00:00:00+00:00",'
        ' "locked": true, "temporary_hold": true, "event_based_hold": false,'
        ' "metadata": {"hold": "1"}, "mtime_ns": 1}'
    )

    [stored] = store.stat([Ref("a", 17)])

    assert (stored.metageneration, stored.retain_until) == (3, NOW + DAY)
    assert (stored.temporary_hold, stored.metadata) == (True, {"hold": "1"})


def test_a_file_copied_in_can_be_adopted(store, root):
    root.mkdir(parents=True)
    (root / "領収書.pdf").write_bytes(b"123456789")

    [found] = store.objects()

    assert (found.generation, found.crc32c) == (0x25F9E794323B + 1, "e3069283")
    assert (found.content_type, found.retain_until) == ("application/pdf", None)
    assert files(root) == ["領収書.pdf"]
    locked = change(store, found, if_metageneration=1, retain_until=NOW + DAY)
    assert locked.generation == found.generation
    assert type(delete(store, locked)) is ObjectLocked


def test_a_file_removed_by_hand_is_missing(store, root):
    stored = put(store, retain_until=NOW + DAY)
    (root / stored.name).unlink()

    assert kinds([*store.stat([Ref(stored.name)]), delete(store, stored)]) == [ObjectMissing] * 2
    assert names(store) == []


def test_a_file_replaced_by_hand_is_another_generation(store, root):
    stored = put(store, content=b"1000 yen")
    (root / stored.name).write_bytes(b"9000 yen")

    assert type(delete(store, stored)) is ObjectMissing
    [found] = store.objects()
    assert found.md5 != stored.md5


@pytest.mark.parametrize("copy", [shutil.copyfile, shutil.copy2])
def test_a_copy_of_the_folder_keeps_generations_locks_and_holds(store, root, tmp_path, copy):
    stored = change(store, put(store, "a/b", retain_until=NOW + DAY), temporary_hold=True)

    shutil.copytree(root, tmp_path / "copy", copy_function=copy)

    assert list(FolderStore(tmp_path / "copy").objects()) == [stored]


@pytest.mark.parametrize("damage", ["", "[]", "{}", '{"format": 2}'])
def test_a_damaged_record_never_unlocks_its_document(store, root, damage):
    stored = put(store, "a", retain_until=NOW + DAY)
    (root / ".store/records/a.json").write_text(damage)

    assert kinds([*store.stat([Ref("a")]), delete(store, stored)]) == [StoreError] * 2
    with pytest.raises(StoreError, match=r"a\.json"):
        names(store)
    assert (root / "a").exists()


@pytest.mark.parametrize(
    "name",
    [
        *("../outside/secret", "a/../../outside/secret", "{outside}/secret"),
        *("folder_link/secret", "folder_link/new", "file_link"),
        *(".store/records/a.json", ".STORE/new", "b//c", "b/", "x" * 251),
    ],
)
def test_no_name_reaches_outside_the_documents(store, root, name):
    put(store, "a")
    outside = root.parent / "outside"
    outside.mkdir()
    (outside / "secret").write_bytes(b"123456789")
    (root / "folder_link").symlink_to(outside)
    (root / "file_link").symlink_to(outside / "secret")
    name, generation = name.format(outside=outside), 0x25F9E794323B + 1

    results = [
        *store.put([upload(name)]),
        *store.stat([Ref(name)]),
        *store.change([Change(name, generation)]),
        *store.delete([Deletion(name, generation, 1)]),
    ]

    assert [error.status for error in results] == [400] * 4
    with pytest.raises(StoreError):
        list(store.read(Ref(name)))
    assert (names(store), files(outside)) == (["a"], ["secret"])


@pytest.mark.parametrize("pair", [("a", "a/b"), ("a/b", "a")])
@pytest.mark.parametrize("together", [False, True])
def test_a_name_cannot_be_both_a_document_and_a_folder(store, pair, together):
    first, second = (upload(name) for name in pair)

    results = store.put([first, second]) if together else store.put([first]) + store.put([second])

    assert kinds(results) == [StoredObject, StoreError]
    assert "folder" in str(results[1])
    assert names(store) == [pair[0]]
    assert kinds(store.stat([Ref(pair[1])])) == [ObjectMissing]


def test_a_full_disk_leaves_no_half_object(store, root, monkeypatch):
    put(store, "a")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)

    assert "No space" in str(*store.put([upload("b")]))
    assert files(root) == [".store/records/a.json", "a"]


def test_a_record_is_on_disk_before_its_document_and_leaves_after_it(store, root, monkeypatch):
    put(store, "a")
    record, document, syncs = root / ".store/records/b.json", root / "b", []
    monkeypatch.setattr(
        os, "fsync", lambda fd: syncs.append((os.fstat(fd), record.exists(), document.exists()))
    )

    stored = put(store, "b")
    inodes = [path.stat().st_ino for path in (document, record, record.parent, root, root)]
    delete(store, stored)

    assert [status.st_ino for status, *_ in syncs] == inodes
    assert [tuple(seen) for _, *seen in syncs[2:]] == [(True, False), (True, True), (True, False)]


def put_and_die(root, syncs):
    remaining = iter(range(syncs))
    os.fsync = lambda fd: next(remaining, None) is None and os.kill(os.getpid(), signal.SIGKILL)
    put(FolderStore(root, clock=Clock()), "b", retain_until=NOW + DAY)


@pytest.mark.parametrize("syncs", range(4))
def test_a_crash_leaves_a_whole_locked_object_or_none(store, root, syncs):
    put(store, "a")
    process = SPAWN.Process(target=put_and_die, args=[root, syncs])
    process.start()
    process.join()

    assert process.exitcode == -signal.SIGKILL
    assert names(store) == (["a", "b"] if syncs == 3 else ["a"])
    store.put([upload("b", retain_until=NOW + DAY)])
    assert store.stat([Ref("b")])[0].retain_until == NOW + DAY


def test_what_a_crash_left_in_staging_is_cleared_a_day_later(store, root):
    put(store, "a")
    old, fresh = Path(root, ".store/staging/old"), Path(root, ".store/staging/fresh")
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))

    put(store, "b")

    assert (old.exists(), fresh.exists()) == (False, True)


def change_often(root, stored):
    return [change(FolderStore(root), stored).metageneration for _ in range(100)]


def test_processes_never_lose_each_others_changes(store, root):
    stored = put(store)

    with ProcessPoolExecutor(3, SPAWN) as pool:
        seen = pool.map(change_often, [root] * 3, [stored] * 3)

    assert sorted(number for numbers in seen for number in numbers) == list(range(2, 302))


@pytest.mark.parametrize(
    ("denied", "missing"), [(os.R_OK, ["read"]), (os.W_OK, ["write"]), (os.X_OK, ["read", "write"])]
)
def test_access_that_the_folder_denies_is_named(store, monkeypatch, denied, missing):
    put(store)
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & denied)  # root ignores chmod

    assert store.missing_permissions() == missing
