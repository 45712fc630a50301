"""The API on a real server, and a client of it."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from retention.accounts import tokens

PDF = b"%PDF-1.4 sample"


@contextmanager
def served(env=None, workers=1, threads=4):
    """Yields the URL. The socket already listens, so a request waits for the start-up."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"-b fd://{listener.fileno()} -w {workers} --threads {threads} --log-level error"
        command = [sys.executable, "-m", "gunicorn", *options.split(), "--no-control-socket"]
        variables = {name: str(value) for name, value in (env or {}).items() if value is not None}
        with subprocess.Popen(
            [*command, "--graceful-timeout", "1", "retention_console.wsgi"],
            cwd=Path(__file__).parents[2],
            env=os.environ | variables,
            pass_fds=[listener.fileno()],
        ) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


class Api:
    """Calls one tenant's paths, with a new token of the owner's (None: the operator's)."""

    def __init__(self, owner, slug="acme", maker=None):
        self.token, self.secret = tokens.make("Billing", owner, maker)
        self.headers = {"Authorization": f"Bearer {self.secret}"}
        self.client = Client(enforce_csrf_checks=True, headers=self.headers)
        self.root = f"/api/v1/tenants/{slug}"

    def get(self, path, **query):
        return self.client.get(self.root + path, query)

    def post(self, path, **body):
        return self.client.post(self.root + path, body, content_type="application/json")

    def store(self, content=PDF, **fields):
        form = {"reference": "R-1", "file": SimpleUploadedFile("領収書.pdf", content), **fields}
        return self.client.post(f"{self.root}/receipts", form)

    def walk(self, path, **query):
        pages = [self.get(path, **query).json()]
        while pages[-1].get("hasMore", pages[-1]["nextCursor"]):
            pages.append(self.get(path, **query, cursor=pages[-1]["nextCursor"]).json())
        return [item["id"] for page in pages for item in page["items"]]


def fault(response):
    return response.status_code, response.json()["code"], response.json()["field"]
