"""The JSON API: from one call to its reply."""

import gzip
import itertools
import json
import re
import uuid
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from tests.gcs_server.bucket import BUCKET, ApiError

_PATH = re.compile(r"(?:http://[^/]+)?(/upload|/download)?/storage/v1/b/([^/]+)(/o/|/.*|)(.*)")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_ON_AN_OBJECT = {"GET": "get", "PATCH": "patch", "DELETE": "delete"}
_ON_THE_BUCKET = {"": "bucket", "/o": "list", "/iam/testPermissions": "permissions"}


class Call(NamedTuple):
    operation: str
    name: str = ""
    query: dict | None = None
    bucket: str = BUCKET
    headers: dict | None = None
    body: bytes = b""


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = (("Content-Type", "application/json; charset=UTF-8"),)

    def encode(self, extra=""):
        headers = "".join(f"{key}: {value}\r\n" for key, value in self.headers)
        return (
            f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n{extra}{headers}"
            f"Content-Length: {len(self.body)}\r\n\r\n"
        ).encode() + self.body


def json_reply(value, status=200):
    return Reply(status, json.dumps(value).encode())


def error_reply(status, reason, message):
    if status in (502, 504):
        return Reply(status, b"<html>Server Error</html>", (("Content-Type", "text/html"),))
    errors = [{"message": message, "domain": "global", "reason": reason}] if reason else []
    return json_reply({"error": {"code": status, "message": message, "errors": errors}}, status)


def parts(content_type, body):
    """The content of each part of a multipart body."""
    boundary = re.search(r'boundary="?([^";]+)', content_type)[1].encode()
    found = (b"\n" + body).split(b"\n--" + boundary)[1:-1]
    return [_BLANK_LINE.split(part, 1)[1].removesuffix(b"\r") for part in found]


def parse_part(part):
    head, *body = _BLANK_LINE.split(part, 1)
    method, target, _ = head.decode().split(" ", 2)
    return parse(method, target, {}, b"".join(body))


def parse(method, target, headers, body):
    path, _, text = target.partition("?")
    pairs = parse_qsl(text)
    query = dict(pairs)
    if not (match := _PATH.fullmatch(path)):
        return Call("unknown")
    service, bucket, resource, name = match.groups()
    if service == "/upload":
        operation = "upload" if method == "POST" else "chunk"
        name = _upload_resource(query, headers, body)["name"] if method == "POST" else ""
    elif resource == "/o/":
        operation = "download" if query.get("alt") == "media" else _ON_AN_OBJECT.get(method)
        name = unquote(name)
    else:
        operation = _ON_THE_BUCKET.get(resource) if method == "GET" else None
        query["permissions"] = [value for key, value in pairs if key == "permissions"]
    return Call(operation or "unknown", name, query, bucket, headers, body)


def _upload_resource(query, headers, body):
    if query["uploadType"] == "resumable":
        return {"contentType": headers["x-upload-content-type"], **json.loads(body)}
    content_type = re.findall(rb"content-type: (.*?)\r\n", body, re.IGNORECASE)[1].decode()
    return {"contentType": content_type, **json.loads(parts(headers["content-type"], body)[0])}


@lru_cache
def _field_names(fields):
    return frozenset(re.findall(r"\w+", fields))


def _only(resource, call):
    if "fields" not in call.query:
        return resource
    wanted = _field_names(call.query["fields"])
    return {key: value for key, value in resource.items() if key in wanted}


class Api:
    def __init__(self, bucket):
        self.bucket = bucket
        self.config = bucket.config
        self._uploads = {}

    def answer(self, call):
        try:
            if call.bucket != BUCKET:
                raise ApiError(404, "notFound", "The specified bucket does not exist.")
            with self.bucket.lock:
                return getattr(self, f"_{call.operation}")(call)
        except ApiError as error:
            return error_reply(error.status, error.reason, error.message)

    def _unknown(self, call):
        raise ApiError(400, "invalid", "The test server does not know this call.")

    def _bucket(self, call):
        self.bucket.require()
        seconds = str(int(self.config.soft_delete.total_seconds()))
        resource = {"name": BUCKET, "softDeletePolicy": {"retentionDurationSeconds": seconds}}
        if self.config.object_retention:
            resource["objectRetention"] = {"mode": "Enabled"}
        if self.config.versioning:
            resource["versioning"] = {"enabled": True}
        if self.config.lifecycle:
            resource["lifecycle"] = {"rule": self.config.lifecycle}
        return json_reply(_only(resource, call))

    def _permissions(self, call):
        self.bucket.require()
        denied = self.config.denied_permissions
        granted = [name for name in call.query["permissions"] if name not in denied]
        return json_reply({"permissions": granted} if granted else {})

    def _get(self, call):
        return json_reply(_only(self.bucket.find(call.name, call.query).resource(), call))

    def _download(self, call):
        item = self.bucket.find(call.name, call.query)
        headers = (("Content-Type", item.content_type), ("X-Goog-Generation", item.generation))
        if item.content_encoding != "gzip":
            return Reply(200, item.content, headers)
        if "gzip" in call.headers.get("accept-encoding", ""):
            return Reply(200, item.content, (*headers, ("Content-Encoding", "gzip")))
        return Reply(200, gzip.decompress(item.content), headers)

    def _patch(self, call):
        item = self.bucket.patch(call.name, json.loads(call.body), call.query)
        return json_reply(_only(item.resource(), call))

    def _delete(self, call):
        self.bucket.delete(call.name, call.query)
        return Reply(204, headers=())

    def _list(self, call):
        """A token is one letter, saying whether an empty page came last, and the next name."""
        self.bucket.require()
        token = call.query.get("pageToken", "")
        start = token[1:] or call.query.get("startOffset", "")
        if self.config.empty_pages and not token.startswith("e"):
            return json_reply(_only({"nextPageToken": f"e{start}"}, call))
        size = min(self.config.page_size, int(call.query.get("maxResults", 1000)))
        live = self.bucket.live(call.query.get("prefix", ""), start)
        items = [_only(item.resource(), call) for item in itertools.islice(live, size)]
        page = {"kind": "storage#objects"} | ({"items": items} if items else {})
        if following := next(live, None):
            page["nextPageToken"] = f"n{following.name}"
        return json_reply(_only(page, call))

    def _upload(self, call):
        resource = _upload_resource(call.query, call.headers, call.body)
        if call.query["uploadType"] == "multipart":
            content = parts(call.headers["content-type"], call.body)[1]
            return json_reply(self.bucket.insert(resource, content, call.query).resource())
        self.bucket.require()
        key = uuid.uuid4().hex
        self._uploads[key] = (resource, bytearray(), call.query)
        location = f"http://{call.headers['host']}/upload/storage/v1/b/{BUCKET}/o?upload_id={key}"
        return Reply(200, headers=(("Location", location),))

    def _chunk(self, call):
        resource, content, query = self._uploads[call.query["upload_id"]]
        content += call.body
        if not call.headers["content-range"].endswith(f"/{len(content)}"):
            return Reply(308, headers=(("Range", f"bytes=0-{len(content) - 1}"),))
        del self._uploads[call.query["upload_id"]]
        return json_reply(self.bucket.insert(resource, bytes(content), query).resource())
