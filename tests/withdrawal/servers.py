"""Firebase and Stripe on loopback, for their real clients. Errors quote the id, as theirs do."""

import json
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import crypt, jwt

PROJECT = "demo-retention"


@cache
def key(name):
    return rsa.generate_private_key(65537, 2048)


def id_token(uid, email, *, signed_with="google", **claims):
    now = int(time.time())
    usual = {"iss": f"https://securetoken.google.com/{PROJECT}", "aud": PROJECT, "sub": uid}
    usual |= {"iat": now - 5, "exp": now + 3600, "email": email, "email_verified": True}
    return jwt.encode(crypt.RSASigner(key(signed_with), "current"), usual | claims).decode()


class Services:
    def __init__(self):
        self.identities, self.customers, self.deletions = set(), set(), []
        self.status = None  # to fail every request with
        self.on_delete = lambda: None  # runs once the deletion has arrived, before its answer
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_error):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, sent):
        name = path.rpartition("/")[2]
        if self.status:
            return self.status, {"error": {"message": f"TROUBLE: with {name} {sent}"}}
        if name == "certificates":
            formats = serialization.Encoding.PEM, serialization.PublicFormat.PKCS1
            return 200, {"current": key("google").public_key().public_bytes(*formats).decode()}
        if name == "accounts:lookup":
            found = self.identities & set(sent["localId"])
            return 200, {"users": [{"localId": uid} for uid in found]}
        if name == "accounts:delete":
            if self._delete(self.identities, sent["localId"]):
                return 200, {"kind": "identitytoolkit#DeleteAccountResponse"}
            return 400, {"error": {"message": "USER_NOT_FOUND"}}
        if self._delete(self.customers, name):
            return 200, {"id": name, "object": "customer", "deleted": True}
        message = f"No such customer: '{name}'"
        if name.startswith("cus_live"):
            message += "; a similar object exists in live mode, but a test mode key was used."
        missing = {"type": "invalid_request_error", "code": "resource_missing", "message": message}
        return 404, {"error": missing}

    def _delete(self, existing, name):
        self.on_delete()
        if found := name in existing:
            existing.remove(name)
            self.deletions.append(name)
        return found

    def _handler(self):
        services = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = services.answer(self.path, json.loads(sent or "{}"))
                body = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_DELETE = respond  # noqa: N815

            def log_message(self, *_line):
                pass

        return Handler
