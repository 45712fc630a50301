"""Against a real server."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
import requests

from retention.models import Receipt
from tests.api.support import PDF, served
from tests.factories import make_receipts

# A sound request can still be refused, for a date in the future or a cursor that we never gave.
CONFIG = """
[parameters]
"path.tenant" = "acme"
"path.receipt" = "{receipt}"
"path.hold" = "{hold}"
[checks.positive_data_acceptance]
enabled = false
"""


@pytest.fixture
def url(gcs, manage):
    with served(manage.variables()) as url:
        yield url


def test_schemathesis_finds_no_fault(url, api, gcs, tenant, tmp_path):
    receipt, hold = make_receipts(gcs, tenant, 2)[0], api.post("/holds", reason="Audit").json()
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(receipt=receipt.id, hold=hold["id"]))
    examples, seed = os.environ.get("FUZZ_EXAMPLES", "5"), os.environ.get("FUZZ_SEED", "1")
    phases = os.environ.get("FUZZ_PHASES", "fuzzing")
    options = ["--seed", seed, "--max-examples", examples, "--phases", phases, "--no-shrink"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/api/v1/openapi.json"]
    run = subprocess.run(
        [*command, *options, "--header", f"Authorization: Bearer {api.secret}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    operations = re.search(r"Selected: \d+/(\d+)", run.stdout)[1]
    assert f"Tested: {operations}" in run.stdout


def test_racing_retries_store_one_receipt(url, api):
    def store(_attempt):
        form = {"data": {"reference": "R-1"}, "files": {"file": ("a.pdf", PDF)}}
        return requests.post(f"{url}{api.root}/receipts", headers=api.headers, **form).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(store, range(4))) == [200, 200, 200, 201]
    assert Receipt.objects.count() == 1


def test_a_huge_file_is_refused_before_any_of_it_is_sent(url, api):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        headers = api.headers | {"Content-Length": 10**12}
        connection.request("POST", f"{api.root}/receipts", headers=headers)
        response = connection.getresponse()
        assert (response.status, json.load(response)["field"]) == (413, "file")


def test_the_reference_loads_only_our_own_files(client):
    page = client.get("/api/v1/docs")
    assets = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page.text)
    assert len(assets) == 2
    for asset in assets:
        assert asset.startswith("/static/")
        assert client.get(asset).getvalue()
