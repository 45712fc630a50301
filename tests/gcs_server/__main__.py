"""Serve until standard input closes, so that the server never outlives whoever started it."""

import gc
import sys

from tests.gcs_server import GcsServer

gc.set_threshold(50_000)  # its pauses would show as bursts in the record of deletes
with GcsServer(record_requests=False) as server:
    sys.stdout.write(f"{server.url}\n")
    sys.stdout.flush()
    sys.stdin.read()
