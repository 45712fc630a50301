"""HTTP, batches and faults, and the handle that tests hold."""

import json
import socket
import socketserver
import threading
import time
from contextlib import suppress
from datetime import datetime
from email.utils import formatdate
from typing import NamedTuple

from tests.gcs_server import api
from tests.gcs_server.bucket import BUCKET, CONTENT, Bucket, Config
from tests.gcs_server.faults import Fault, Faults, Pause

MAX_BATCH = 100
USUAL_REASONS = {
    400: "invalid",
    401: "authError",
    403: "forbidden",
    404: "notFound",
    409: "conflict",
    412: "conditionNotMet",
    429: "rateLimitExceeded",
}


class Request(NamedTuple):
    operation: str
    name: str
    query: dict | None
    batched: bool


class GcsServer:
    bucket = BUCKET

    def __init__(self, **config):
        self.config = Config(**config)
        self.requests = []
        self._bucket = Bucket(self.config)
        self._api = api.Api(self._bucket)
        self._faults = Faults()
        self.deletes = self._bucket.deletes

    def __enter__(self):
        self._listener = _Listener(self._answer, self.config)
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}"
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.clear_faults()
        self._listener.stop()

    def seed(self, name, content=CONTENT, **fields):
        with self._bucket.lock:
            return self._bucket.add(self._bucket.new(name, content, **fields))

    def seed_many(self, names, retain_until=None):
        fields = {"retain_until": retain_until, "created_at": self.config.clock()}
        return [self.seed(name, **fields).generation for name in names]

    def get(self, name):
        return self._bucket.objects.get(name)

    def names(self, prefix=""):
        with self._bucket.lock:
            return [item.name for item in self._bucket.live(prefix)]

    def update(self, name, **fields):
        with self._bucket.lock:
            item = self._bucket.find(name, {})
            item.metageneration += 1
            for key, value in fields.items():
                setattr(item, key, value)
            return item

    def remove(self, name):
        with self._bucket.lock:
            self._bucket.objects[self._bucket.find(name, {}).name] = None

    def remove_bucket(self):
        self._bucket.exists = False

    def restore_bucket(self):
        self._bucket.exists = True

    def fail(
        self,
        operation,
        status,
        reason=None,
        *,
        message="The test asked for this failure.",
        body=None,
        name=None,
        count=1,
        outer=False,
    ):
        """`body` replaces the usual JSON error."""
        reason = USUAL_REASONS.get(status, "backendError") if reason is None else reason
        reply = api.error_reply(status, reason, message)
        reply = reply if body is None else api.Reply(status, body)
        kind = "fail outer" if outer or operation == "batch" else "fail"
        self._faults.add(Fault(kind, operation, name, count, reply))

    def drop(self, operation, *, name=None, count=1):
        self._faults.add(Fault("drop", operation, name, count))

    def lose_reply(self, operation, *, name=None, count=1):
        self._faults.add(Fault("lose", operation, name, count))

    def omit_reply(self, operation, *, name=None, count=1):
        self._faults.add(Fault("omit", operation, name, count))

    def pause(self, operation, *, name=None, count=1, after=False):
        pause = Pause(after)
        self._faults.add(Fault("pause", operation, name, count, pause=pause))
        return pause

    def clear_faults(self):
        self._faults.clear()

    def _answer(self, method, target, headers, body):
        """None hangs up."""
        if target.startswith("/control/"):
            return api.json_reply(self._control(target.split("/")[2], json.loads(body or "{}")))
        if not target.startswith("/batch/storage/v1"):
            time.sleep(self.config.latency)
            return self._serve(api.parse(method, target, headers, body), [])
        calls = [api.parse_part(part) for part in api.parts(headers["content-type"], body)]
        if len(calls) > MAX_BATCH:
            return api.error_reply(400, "invalid", f"A batch takes at most {MAX_BATCH} calls.")
        time.sleep(self.config.latency + self.config.call_latency * len(calls))
        return self._serve(api.Call("batch"), calls)

    def _serve(self, outer, inner):
        calls = [outer, *inner]
        if self.config.record_requests:
            self.requests.extend([Request(*call[:3], call is not outer) for call in calls])
        faults = [self._faults.take(call) for call in calls]
        for fault in filter(None, faults):
            if fault.kind in ("drop", "fail outer"):
                return fault.reply

        def carry_out():
            return self._batch(inner, faults[1:]) if inner else self._api.answer(outer)

        reply = _subject_to(faults[0], carry_out)
        return None if any(fault and fault.kind == "lose" for fault in faults) else reply

    def _batch(self, calls, faults):
        body = []
        for call, fault in zip(calls, faults, strict=True):
            if reply := _subject_to(fault, lambda call=call: self._api.answer(call)):
                body += [b"--batch_r\r\nContent-Type: application/http\r\n\r\n", reply.encode()]
                body.append(b"\r\n")
        headers = (("Content-Type", "multipart/mixed; boundary=batch_r"),)
        return api.Reply(200, b"".join(body) + b"--batch_r--\r\n", headers)

    def _control(self, action, arguments):
        if action == "seed":
            until = arguments.get("retain_until")
            return self.seed_many(arguments["names"], until and datetime.fromisoformat(until))
        if action == "configure":
            for key, value in arguments.items():
                setattr(self.config, key, value)
        return list(self.deletes) if action == "deletes" else None


def _subject_to(fault, carry_out):
    if not fault:
        return carry_out()
    if fault.pause:
        return fault.pause.around(carry_out)
    reply = fault.reply or carry_out()
    return None if fault.kind == "omit" else reply


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, answer, config):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.config = config
        self.connections = set()

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # tests kill their clients
            while reply := self._next_reply():
                date = formatdate(timeval=self.server.config.clock().timestamp(), usegmt=True)
                self.wfile.write(reply.encode(f"Date: {date}\r\n"))
        self.server.connections.discard(self.connection)

    def _next_reply(self):
        start, headers = self.rfile.readline().decode().split(), {}
        while line := self.rfile.readline().decode().strip():
            key, _, value = line.partition(":")
            headers[key.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        if len(start) != 3 or len(body) != length:
            return None
        return self.server.answer(start[0], start[1], headers, body)
