"""The connection to Cloud Storage: Google's client and its session, failing in our own errors."""

import base64
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import google.auth
import requests
import urllib3
from google.api_core.exceptions import GoogleAPICallError
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession
from google.cloud.storage import Client

from retention.storage import gcs_wire
from retention.storage.errors import AccessDenied, BucketMissing, StoreError, Unavailable
from retention.storage.gcs_wire import Call, Reply
from retention.storage.objects import PIECE_BYTES, digest, in_utc, pieces
from retention.storage.protocol import Upload

TIMEOUT_SECONDS = 20.0
CHUNK_BYTES = 8 * 1024 * 1024  # of a large upload; the library would hold 100 MB in memory


class _Link(NamedTuple):
    client: Client
    session: requests.Session
    endpoint: str


class Connection:
    """Connects on first use, so that missing credentials are a request's error like any other."""

    def __init__(self, endpoint: str | None, size: int) -> None:
        self._endpoint = endpoint
        self._size = size
        self._link: _Link | None = None
        self._linking = threading.Lock()

    def open(self) -> _Link:
        with self._linking, _our_errors():
            self._link = self._link or _connect(self._endpoint, self._size)
            return self._link

    def send(self, call: Call) -> Reply:
        with _our_errors():
            response = self._request(call)
            return Reply(response.status_code, response.content)

    def send_all(self, calls: Sequence[Call]) -> list[Reply]:
        if len(calls) < 2:
            return [self.send(call) for call in calls]
        body = gcs_wire.encode_batch(self.open().endpoint, calls)
        with _our_errors():
            response = self._request(Call("POST", "/batch/storage/v1", body), gcs_wire.BATCH_TYPE)
        reply = Reply(response.status_code, response.content)
        if not reply.ok:
            raise gcs_wire.failure(reply, not_found=StoreError)  # it says nothing of the objects
        content_type = response.headers.get("Content-Type", "")
        return gcs_wire.decode_batch(content_type, reply.body, len(calls))

    def download(self, call: Call) -> Iterator[bytes]:
        """The stored bytes, which the checksums describe, even of a gzip-encoded object."""
        with _our_errors(), self._request(call, stream=True) as response:
            if response.status_code != 200:
                raise gcs_wire.failure(Reply(response.status_code, response.content))
            yield from response.raw.stream(PIECE_BYTES, decode_content=False)

    def upload(self, bucket: str, upload: Upload, file: BinaryIO) -> dict[str, Any]:
        blob = self.open().client.bucket(bucket).blob(upload.name, chunk_size=CHUNK_BYTES)
        if upload.retain_until:
            blob.retention.mode = "Locked"
            blob.retention.retain_until_time = in_utc(upload.retain_until)  # it drops the zone
        # Sent ahead, so that damaged content is refused instead of being locked for ten years.
        file.seek(0)
        content = digest(pieces(file))
        blob.crc32c = base64.b64encode(bytes.fromhex(content.crc32c)).decode()
        with _our_errors():
            blob.upload_from_file(
                file,
                rewind=True,
                size=content.size,
                content_type=upload.content_type,
                if_generation_match=0,
                checksum=None,
                retry=None,
                timeout=TIMEOUT_SECONDS,
            )
        return dict(blob._properties)

    def _request(
        self, call: Call, content_type: str = "application/json", *, stream: bool = False
    ) -> requests.Response:
        link = self.open()
        return link.session.request(
            call.method,
            link.endpoint + call.path,
            data=call.body.encode() or None,
            headers={"Content-Type": content_type} if call.body else None,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            stream=stream,
        )


def _connect(endpoint: str | None, size: int) -> _Link:
    # Otherwise the client reads the bucket in the background, to label traces.
    os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
    credentials: Credentials
    if endpoint:
        credentials = AnonymousCredentials()  # type: ignore[no-untyped-call]
        session = AuthorizedSession(credentials, max_refresh_attempts=0)  # type: ignore[no-untyped-call]
        session.trust_env = False  # an emulator is not behind the machine's proxy
    else:
        credentials, _ = google.auth.default(scopes=Client.SCOPE)
        session = AuthorizedSession(credentials)  # type: ignore[no-untyped-call]
    session.headers["Accept-Encoding"] = "gzip"
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=size))
    options = {"api_endpoint": endpoint.rstrip("/")} if endpoint else None
    # Calls on a named bucket never use the project; naming one stops the client looking for it.
    client = Client("retention", credentials, _http=session, client_options=options)
    return _Link(client, session, client.api_endpoint)


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except GoogleAPICallError as error:  # only uploads raise these, and they name no old object
        reply = Reply(error.response.status_code, error.response.content)
        raise gcs_wire.failure(reply, not_found=BucketMissing) from error
    except (requests.RequestException, urllib3.exceptions.HTTPError, TransportError) as error:
        raise Unavailable(f"No answer from Cloud Storage: {error}") from error
    except GoogleAuthError as error:
        kind = Unavailable if error.retryable else AccessDenied
        raise kind(f"No usable Google credentials: {error}") from error
