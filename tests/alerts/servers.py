"""A real SMTP server and a Slack-like webhook on loopback, as this installation's two channels.

Import the fixtures `smtp` and `webhook` into a conftest. They hold for `manage` processes too.

    smtp.messages                       # parsed, in order of arrival
    smtp.refusal = "451 Try later"      # the answer to every recipient, until it is None again
    webhook.posts                       # the JSON bodies that it accepted
    webhook.fail(429, {"Retry-After": "1"}, count=2)
    smtp.stop(), webhook.stop()         # connections are refused from then on
"""

import asyncio
import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.smtp import SMTP

OPERATOR = "operator@example.com"
SECRET = "T000/B000/webhook-secret"


class SmtpServer:
    def __init__(self):
        self.messages, self.refusal = [], None
        self._loop = loop = asyncio.new_event_loop()
        self._server = loop.run_until_complete(
            loop.create_server(lambda: SMTP(self, hostname="localhost", loop=loop), "127.0.0.1", 0)
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=loop.run_forever)
        self._thread.start()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        envelope.rcpt_tos.append(address)
        return f"{self.refusal} <{address}>" if self.refusal else "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    async def _close(self):
        self._server.close()
        if sessions := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(sessions, timeout=2)

    def stop(self):
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        status, headers = self.server.faults.pop(0) if self.server.faults else (200, {})
        if status == 200 and body:
            self.server.posts.append(json.loads(body))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST  # noqa: N815 - so that a redirect that was followed shows in `paths`

    def log_message(self, *args):
        pass


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.paths, self.faults = [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}/services/{SECRET}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def fail(self, status, headers=None, count=1):
        self.faults += [(status, headers or {})] * count

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def smtp(settings, monkeypatch):
    server = SmtpServer()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    settings.RETENTION_ALERT_EMAIL = OPERATOR
    monkeypatch.setenv("EMAIL_URL", f"smtp://127.0.0.1:{server.port}")
    yield server
    server.stop()


@pytest.fixture
def webhook(settings, monkeypatch):
    server = Webhook()
    settings.RETENTION_ALERT_BACKUP = server.url
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.stop()
