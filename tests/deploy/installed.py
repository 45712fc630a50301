"""Tries an installed `retention-console` from outside the checkout: installed.py PROGRAM."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin
from urllib.request import ProxyHandler, Request, build_opener

PROGRAM = str(Path(sys.argv[1]).absolute())


@contextmanager
def running(*args):
    with subprocess.Popen([PROGRAM, *args], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def run(*args):
    return subprocess.check_output([PROGRAM, *args], text=True, stdin=subprocess.DEVNULL)


def get(url, language="en"):
    request = Request(url, headers={"Accept-Language": language})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        return reply.read().decode(errors="replace")


def console_of(demo):
    for line in demo.stdout:
        if found := re.search(r"The console: (\S+)", line):
            return found[1]
    sys.exit("The demo ended before it served the console.")


def check_pages(url):
    english, japanese = get(url), get(url, "ja")
    assert "Retention Console" in english, "Our templates are missing."
    assert "証憑" in japanese, "Our Japanese catalogue is missing."
    assets = set(re.findall(r'"(/static/[^"]+)"', english))
    assert any("/console/" in path for path in assets), "The page links none of our static files."
    for path in assets:
        assert get(urljoin(url, path)), f"{path} is empty."


def check_sweep():
    report = json.loads(run("run_sweep", "--json"))
    assert (len(report["tenants"]), report["failed"]) == (3, 0), report
    assert report["skipped"] > 0, "The sample hold kept nothing."
    run("verify_audit")


with TemporaryDirectory() as scratch:
    os.chdir(scratch)
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, LANG="C.UTF-8", PYTHONUNBUFFERED="1", RETENTION_HOME=scratch)
    try:
        with running("demo") as demo:
            os.environ["RETENTION_HOME"] = f"{scratch}/demo"
            check_pages(console_of(demo))
            check_sweep()
    finally:
        run("stop_database")
print("The installed package runs the demo and a sweep, with its pages, static files and Japanese.")
