"""How long a small command takes, beside Python importing Django and its database driver."""

import statistics
import subprocess
import sys
import time

from benchmarks import bench

BARE = "import django.contrib.admin, django.core.management, psycopg"


def run(scale):
    bench.show("baseline: importing Django and psycopg", _median([sys.executable, "-c", BARE]))
    for command in ("dead_letters list", "kpis", "help"):
        words = [sys.executable, bench.ROOT / "manage.py", *command.split()]
        bench.show(f"manage.py {command}", _median(words))


def _median(words):
    def seconds():
        began = time.monotonic()
        subprocess.run(words, check=True, capture_output=True)
        return time.monotonic() - began

    return f"{statistics.median(seconds() for _ in range(7)):.2f} s"
