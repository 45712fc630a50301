"""What the product may count on, whichever store it has."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from retention.storage.errors import (
    BucketMissing,
    NotSent,
    ObjectHeld,
    ObjectLocked,
    ObjectMissing,
    PreconditionFailed,
    StoreError,
)
from retention.storage.folder import FolderStore
from retention.storage.gcs import GcsStore
from retention.storage.protocol import Change, Deletion, Ref, StoredObject, Upload
from retention.storage.throttle import Throttle
from tests.gcs_server import GcsServer
from tests.storage.support import (
    DAY,
    NOW,
    Clock,
    change,
    delete,
    deletion,
    kinds,
    names,
    put,
    upload,
)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(params=["folder", "gcs"])
def open_store(request, tmp_path, clock):
    if request.param == "folder":
        yield lambda *throttle, place="": FolderStore(tmp_path / place, *throttle, clock=clock)
        return
    with GcsServer(clock=clock, page_size=3, empty_pages=True) as server:
        yield lambda *throttle, place=server.bucket: GcsStore(place, *throttle, endpoint=server.url)


@pytest.fixture
def store(open_store):
    return open_store()


def test_an_upload_answers_with_what_stat_and_listing_then_see(store):
    stored = put(store, "a.pdf", b"123456789", content_type="image/png", retain_until=NOW + DAY)

    assert stored == StoredObject(
        name="a.pdf",
        generation=stored.generation,
        metageneration=1,
        size=9,
        crc32c="e3069283",
        md5="25f9e794323b453885f5181f1b624d0b",
        content_type="image/png",
        created_at=NOW,
        retain_until=NOW + DAY,
        locked=True,
        temporary_hold=False,
        event_based_hold=False,
        metadata={},
    )
    assert store.stat([Ref("a.pdf"), Ref("a.pdf", stored.generation)]) == [stored, stored]
    assert list(store.objects()) == [stored]


@pytest.mark.parametrize("content", [b"", b"\r\n--\r", bytes(range(256)) * 1500], ids=len)
def test_content_is_read_back_exactly(store, content):
    stored = put(store, content=content)

    assert b"".join(store.read(Ref(stored.name, stored.generation))) == content


@pytest.mark.parametrize(
    "name", ["領収書/2024年 1月.pdf", "a%2Fb?c#d&e+f;.pdf", "/".join(["x" * 204] * 5), "🧾\\ '\""]
)
def test_an_awkward_name_works_from_upload_to_delete(store, name):
    stored, other = put(store, name), put(store, "other")

    assert store.stat([Ref(name), Ref("other")]) == [stored, other]
    assert b"".join(store.read(Ref(name))) == b"receipt"
    assert kinds(store.delete([deletion(stored), deletion(other)])) == [float, float]
    assert names(store) == []


@pytest.mark.parametrize("name", ["", ".", "..", "a\nb", "a\0b", "\udc80", "あ/" * 300], ids=len)
def test_an_impossible_name_is_refused_without_harming_its_neighbours(store, name):
    results = [
        store.put([upload(name), upload("good")]),
        store.stat([Ref(name), Ref("good")]),
        store.delete([Deletion(name, 1, 1), deletion(*store.stat([Ref("good")]))]),
    ]

    for refused, accepted in results:
        assert (type(refused), refused.status) == (StoreError, 400)
        assert not isinstance(accepted, StoreError)


def test_a_taken_name_keeps_its_first_content(store):
    put(store, "a", b"first")

    assert kinds(store.put([upload("a", b"second")])) == [PreconditionFailed]
    assert b"".join(store.read(Ref("a"))) == b"first"


def test_of_two_uploads_of_one_name_in_a_call_exactly_one_wins(store):
    results = store.put([upload("a", b"first"), upload("a", b"second")])

    assert set(kinds(results)) == {StoredObject, PreconditionFailed}
    assert store.stat([Ref("a")])[0] in results


def test_an_unreadable_source_fails_alone_and_sources_are_closed(store, tmp_path):
    source = io.BytesIO(b"receipt")
    unreadable = Upload("a", lambda: (tmp_path / "absent").open("rb"))

    assert kinds(store.put([unreadable, Upload("b", lambda: source)])) == [StoreError, StoredObject]
    assert source.closed
    assert names(store) == ["b"]


def test_a_lock_forbids_deletion_until_it_ends(store, clock):
    stored = put(store, retain_until=NOW + DAY)

    refused = delete(store, stored)
    assert type(refused) is ObjectLocked
    assert (refused.status, refused.reason) == (403, "retentionPolicyNotMet")

    clock.now = NOW + DAY
    assert delete(store, stored) > 0
    assert type(delete(store, stored)) is ObjectMissing


def test_a_lock_only_ever_extends(store):
    stored = change(store, put(store), retain_until=NOW + 2 * DAY)

    assert type(change(store, stored, retain_until=NOW + DAY)) is ObjectLocked
    assert store.stat([Ref(stored.name)]) == [stored]
    extended = change(store, stored, retain_until=NOW + 3 * DAY)
    assert (extended.retain_until, extended.locked) == (NOW + 3 * DAY, True)


def test_repeating_the_lock_date_is_accepted_even_after_it_has_passed(store, clock):
    stored = put(store, retain_until=NOW + DAY)
    clock.now = NOW + 2 * DAY

    assert change(store, stored, retain_until=NOW + DAY) == replace(stored, metageneration=2)


@pytest.mark.parametrize("until", [NOW - DAY, NOW + 36600 * DAY, (NOW + DAY).replace(tzinfo=None)])
def test_a_lock_date_that_is_past_too_far_or_without_a_zone_is_refused(store, until):
    stored = put(store)

    [uploaded] = store.put([upload("b", retain_until=until)])
    changed = change(store, stored, retain_until=until, temporary_hold=True)

    assert [(type(e), e.status) for e in (uploaded, changed)] == [(StoreError, 400)] * 2
    assert list(store.objects()) == [stored]


def test_midnight_in_tokyo_stays_the_same_instant(store):
    midnight = datetime(2037, 6, 1, tzinfo=ZoneInfo("Asia/Tokyo"))

    stored = put(store, retain_until=midnight)

    assert stored.retain_until == midnight
    assert change(store, stored, retain_until=midnight + DAY).retain_until == midnight + DAY


def test_a_hold_forbids_deletion_until_it_is_lifted(store):
    held = change(store, put(store), temporary_hold=True)
    held = change(store, held, metadata={"other": "change"})

    assert type(delete(store, held)) is ObjectHeld
    assert type(delete(store, change(store, held, temporary_hold=False))) is float


def test_a_precondition_is_checked_before_a_hold_and_a_hold_before_a_lock(store):
    stale = put(store, retain_until=NOW + DAY)
    held = change(store, stale, temporary_hold=True)

    results = store.delete([deletion(stale), deletion(held)])

    assert kinds(results) == [PreconditionFailed, ObjectHeld]


def test_even_an_empty_change_defeats_requests_made_before_it(store):
    stale = put(store)
    moved = change(store, stale, if_metageneration=1)

    assert type(delete(store, stale)) is PreconditionFailed
    assert type(change(store, stale, if_metageneration=1)) is PreconditionFailed
    assert store.stat([Ref(stale.name)]) == [moved]


def test_metadata_is_merged_and_none_removes_a_key(store):
    stored = change(store, put(store), metadata={"hold": "1", "note": "保全"})

    changed = change(store, stored, metadata={"hold": None, "absent": None, "new": "2"})

    assert changed.metadata == {"note": "保全", "new": "2"}


def test_a_request_for_an_old_generation_never_touches_the_new_one(store):
    old = put(store)
    delete(store, old)
    new = put(store)
    ref = Ref(old.name, old.generation)

    results = [*store.stat([ref]), change(store, old, temporary_hold=True), delete(store, old)]

    assert kinds(results) == [ObjectMissing] * 3
    with pytest.raises(ObjectMissing):
        list(store.read(ref))
    assert list(store.objects()) == [new]


def test_a_long_call_answers_each_request_in_order(store):
    stored = store.put([upload(f"{n:03}") for n in range(130)])
    store.change([Change(s.name, s.generation, temporary_hold=True) for s in stored[::7]])

    results = store.delete([deletion(s) for s in store.stat([Ref(s.name) for s in stored])])

    assert kinds(results) == [float if n % 7 else ObjectHeld for n in range(130)]
    assert names(store) == [s.name for s in stored[::7]]


def test_an_empty_call_answers_with_nothing(store):
    assert [store.stat([]), store.put([]), store.change([]), store.delete([])] == [[]] * 4


@pytest.mark.parametrize("prefix", ["", "a", "a/", "a/c/d", "z"])
@pytest.mark.parametrize("start", ["", "a/c", "a/c/d", "a0", "ｱ"])
def test_listing_is_in_byte_order_within_its_bounds(store, prefix, start):
    in_order = ["B", "a-b", "a.b", "a/b", "a/c/d", "a/c0", "a0", "あ", "ｱ", "𠮷"]
    store.put([upload(name) for name in reversed(in_order)])

    assert names(store, prefix=prefix, start=start) == [
        name for name in in_order if name.startswith(prefix) and name.encode() >= start.encode()
    ]


def test_only_describe_and_listing_can_tell_that_the_store_is_missing(open_store):
    store = open_store(place="absent")

    results = [
        *store.stat([Ref("a"), Ref("b")]),
        *store.change([Change("a", 1)]),
        *store.delete([Deletion("a", 1, 1)]),
    ]

    assert kinds(results) == [ObjectMissing] * 4
    with pytest.raises(ObjectMissing):
        list(store.read(Ref("a")))
    with pytest.raises(BucketMissing):
        store.describe()
    with pytest.raises(BucketMissing):
        names(store)


def test_a_stopping_process_sends_no_writes_but_may_still_read(open_store):
    throttle = Throttle()
    store = open_store(throttle)
    stored = put(store)
    throttle.stopping.set()

    results = [*store.put([upload("b")]), change(store, stored), delete(store, stored)]

    assert kinds(results) == [NotSent] * 3
    assert store.stat([Ref(stored.name)]) == list(store.objects()) == [stored]


def test_every_write_and_no_read_is_booked_in_the_calling_thread(open_store):
    bookings = []

    def book(seconds):
        bookings.append((seconds, threading.current_thread()))
        return 0.0

    store = open_store(Throttle(1000, book))
    stored = put(store)
    store.stat([Ref(stored.name)])
    delete(store, change(store, stored))

    assert bookings == [(0.001, threading.current_thread())] * 3


def test_of_threads_racing_on_one_metageneration_exactly_one_wins(store):
    stored = put(store)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: change(store, stored, if_metageneration=1), range(8)))

    assert kinds(results).count(StoredObject) == 1
    assert kinds(results).count(PreconditionFailed) == 7


def test_a_store_that_allows_everything_misses_no_permission(store):
    assert store.missing_permissions() == []


def test_a_missing_bucket_has_no_permissions_to_report(open_store):
    with pytest.raises(BucketMissing):
        open_store(place="absent").missing_permissions()


def test_a_store_tells_its_own_time(store, clock):
    clock.now = before = datetime.now(UTC).replace(microsecond=0)

    assert before <= store.describe().now <= datetime.now(UTC)
