"""The server in a process of its own, driven through its control URLs."""

import json
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path

from tests.gcs_server.bucket import BUCKET, Deleted


class GcsProcess:
    bucket = BUCKET

    def __init__(self, **config):
        self._config = config

    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.gcs_server"],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self._process.pid
        self.url = self._process.stdout.readline().strip()
        self.configure(**self._config)
        return self

    def __exit__(self, *exception):
        self._process.communicate(timeout=30)

    def configure(self, **config):
        self._control("configure", config)

    def seed_many(self, names, retain_until=None):
        """Answers with each object's generation."""
        return self._control("seed", {"names": list(names), "retain_until": retain_until})

    @property
    def deletes(self):
        return [Deleted(*deleted) for deleted in self._control("deletes", {})]

    def _control(self, action, arguments):
        body = json.dumps(arguments, default=datetime.isoformat)
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request("POST", f"/control/{action}", body)
            return json.load(connection.getresponse())
