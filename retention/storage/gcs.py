"""A Cloud Storage bucket. Importing this loads Google's libraries, which is slow."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from retention.storage.errors import BucketMissing, NotSent, StoreError, Unavailable
from retention.storage.gcs_client import Connection
from retention.storage.gcs_wire import OBJECT_FIELDS, Call, Reply, failure, stored_object
from retention.storage.objects import check_name, in_utc, invalid
from retention.storage.protocol import Bucket, Change, Deletion, Ref, StoredObject, Upload
from retention.storage.throttle import Throttle

BATCH = 25  # a batch takes longer the more calls it has, so many small ones go at once
BATCH_THREADS = 128
UPLOAD_THREADS = 32  # each may hold a chunk in memory
_FIELDS = f"fields={OBJECT_FIELDS}&prettyPrint=false"

Request = TypeVar("Request")
Result = TypeVar("Result")


class GcsStore:
    def __init__(
        self,
        bucket: str,
        throttle: Throttle = Throttle(),  # noqa: B008 - frozen
        endpoint: str | None = None,
    ) -> None:
        self._bucket = bucket
        self._path = f"/storage/v1/b/{quote(bucket, safe='')}"
        self._throttle = throttle
        self._connection = Connection(endpoint, BATCH_THREADS + UPLOAD_THREADS)
        self._batches = ThreadPoolExecutor(BATCH_THREADS, "gcs-batch")
        self._uploads = ThreadPoolExecutor(UPLOAD_THREADS, "gcs-upload")

    @property
    def url(self) -> str:
        return f"gs://{self._bucket}"

    def describe(self) -> Bucket:
        fields = "objectRetention,softDeletePolicy,versioning,lifecycle"
        return self._get(f"{self._path}?fields={fields}", _bucket)

    def stat(self, refs: Sequence[Ref]) -> list[StoredObject | StoreError]:
        send = partial(self._exchange, self._stat_call, _object_in)
        return self._fan_out(send, refs, Throttle(), self._batches, BATCH)

    def put(self, uploads: Sequence[Upload]) -> list[StoredObject | StoreError]:
        return self._fan_out(self._upload, uploads, self._throttle, self._uploads, 1)

    def change(self, changes: Sequence[Change]) -> list[StoredObject | StoreError]:
        send = partial(self._exchange, self._change_call, _object_in)
        return self._fan_out(send, changes, self._throttle, self._batches, BATCH)

    def delete(self, deletions: Sequence[Deletion]) -> list[StoreError | float]:
        send = partial(self._exchange, self._delete_call, lambda reply, seconds: seconds)
        return self._fan_out(send, deletions, self._throttle, self._batches, BATCH)

    def read(self, ref: Ref) -> Iterator[bytes]:
        path = f"/download{self._object_path(*ref)}alt=media"
        yield from self._connection.download(Call("GET", path))

    def objects(self, prefix: str = "", start: str = "") -> Iterator[StoredObject]:
        query = {"prefix": prefix, "startOffset": start, "prettyPrint": "false"}
        query["fields"] = f"nextPageToken,items({OBJECT_FIELDS})"
        while True:
            given = {key: value for key, value in query.items() if value}
            found, query["pageToken"] = self._get(f"{self._path}/o?{urlencode(given)}", _page)
            yield from found
            if not query["pageToken"]:  # an empty page is not the end
                return

    def _get(self, path: str, parse: Callable[[Any], Result]) -> Result:
        reply = self._connection.send(Call("GET", path))
        if not reply.ok:
            raise failure(reply, not_found=BucketMissing)
        return _parsed(reply, parse)

    def _object_path(self, name: str, generation: int | None, condition: int | None = None) -> str:
        """Ends ready for another parameter. An unchecked name could address the bucket itself."""
        check_name(name)
        path = f"{self._path}/o/{quote(name, safe='')}?"
        if generation is not None:
            path += f"generation={generation}&"
        if condition is not None:
            path += f"ifMetagenerationMatch={condition}&"
        return path

    def _stat_call(self, ref: Ref) -> Call:
        return Call("GET", self._object_path(*ref) + _FIELDS)

    def _change_call(self, change: Change) -> Call:
        path = self._object_path(change.name, change.generation, change.if_metageneration)
        body: dict[str, object] = {}
        if change.retain_until:
            until = in_utc(change.retain_until).isoformat().replace("+00:00", "Z")
            body["retention"] = {"mode": "Locked", "retainUntilTime": until}
            path += "overrideUnlockedRetention=true&"  # needed to turn Unlocked into Locked
        if change.temporary_hold is not None:
            body["temporaryHold"] = change.temporary_hold
        if change.metadata:
            body["metadata"] = dict(change.metadata)
        return Call("PATCH", path + _FIELDS, json.dumps(body))

    def _delete_call(self, deletion: Deletion) -> Call:
        if not deletion.generation:  # by name alone, a versioned bucket would ignore the lock
            raise invalid(f"Deleting {deletion.name} needs its generation.")
        return Call("DELETE", self._object_path(*deletion) + "prettyPrint=false")

    def _exchange(
        self,
        to_call: Callable[[Request], Call],
        to_result: Callable[[Reply, float], Result],
        batch: Sequence[Request],
    ) -> list[Result | StoreError]:
        calls = [_attempt(to_call, request) for request in batch]
        started = time.monotonic()
        replies = iter(self._connection.send_all([c for c in calls if isinstance(c, Call)]))
        seconds = time.monotonic() - started

        def result(reply: Reply) -> Result | StoreError:
            return _attempt(to_result, reply, seconds) if reply.ok else failure(reply)

        return [result(next(replies)) if isinstance(call, Call) else call for call in calls]

    def _upload(self, batch: Sequence[Upload]) -> list[StoredObject | StoreError]:
        [upload] = batch
        check_name(upload.name)
        try:
            with upload.open() as file:
                return [stored_object(self._connection.upload(self._bucket, upload, file))]
        except (OSError, ValueError, KeyError) as error:
            raise StoreError(f"Can't store {upload.name}: {error}") from error

    def _fan_out(
        self,
        send: Callable[[Sequence[Request]], list[Result | StoreError]],
        requests: Sequence[Request],
        throttle: Throttle,
        pool: Executor,
        size: int,
    ) -> list[Result | StoreError]:
        def run(batch: Sequence[Request]) -> list[Result | StoreError]:
            if throttle.stopping.is_set():  # while it waited for a thread
                return [*_not_sent(len(batch))]
            results = _attempt(send, batch)
            return [results] * len(batch) if isinstance(results, StoreError) else results

        # Once for the call, since a search for credentials that finds none takes seconds.
        if requests and isinstance(error := _attempt(self._connection.open), StoreError):
            return [error] * len(requests)
        futures: list[Future[list[Result | StoreError]]] = []
        try:
            for batch in throttle.batches(requests, size):
                futures.append(pool.submit(run, batch))  # noqa: PERF401 - kept if the loop fails
        finally:
            wait(futures)  # the caller's locks must outlast every request that was sent
        results = [result for future in futures for result in future.result()]
        return [*results, *_not_sent(len(requests) - len(results))]


def _not_sent(count: int) -> list[NotSent]:
    return [NotSent("The process is stopping.") for _ in range(count)]


def _attempt(run: Callable[..., Result], *arguments: object) -> Result | StoreError:
    try:
        return run(*arguments)
    except StoreError as error:
        return error


def _parsed(reply: Reply, parse: Callable[[Any], Result]) -> Result:
    try:
        return parse(json.loads(reply.body))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"Can't read Cloud Storage's reply: {error!r}"
        raise Unavailable(message, status=reply.status) from error


def _object_in(reply: Reply, seconds: float) -> StoredObject:
    return _parsed(reply, stored_object)


def _page(page: dict[str, Any]) -> tuple[list[StoredObject], str]:
    return [stored_object(item) for item in page.get("items", [])], page.get("nextPageToken", "")


def _bucket(resource: dict[str, Any]) -> Bucket:
    soft_delete = resource.get("softDeletePolicy", {}).get("retentionDurationSeconds", 0)
    rules = resource.get("lifecycle", {}).get("rule", [])
    return Bucket(
        object_retention=resource.get("objectRetention", {}).get("mode") == "Enabled",
        soft_delete=timedelta(seconds=int(soft_delete)),
        versioning=resource.get("versioning", {}).get("enabled", False),
        lifecycle_deletes=any(rule["action"]["type"] == "Delete" for rule in rules),
    )
