"""Serve until standard input closes, so that the server never outlives whoever started it."""

import sys

from tests.gcs_server import GcsServer

with GcsServer(record_requests=False) as server:
    sys.stdout.write(f"{server.url}\n")
    sys.stdout.flush()
    sys.stdin.read()
