from io import StringIO

import pytest
from django.core.management import call_command

from retention.models import Tenant


@pytest.fixture
def tenant(db):
    return Tenant.objects.create(slug="acme", name="Acme", year_end_month=3, year_end_day=31)


@pytest.fixture(params=["folder", "gcs"])
def either_store(request, db):
    if request.param == "gcs":
        request.getfixturevalue("gcs")


class Importer:
    """Writes an index with its files, and imports it."""

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "index.csv"
        folder.mkdir()

    def write(self, *rows, header="reference,date,file"):
        self.path.write_text("\n".join([header, *rows]) + "\n")
        return self

    def files(self, count):
        for n in range(1, count + 1):
            (self.folder / f"{n}.pdf").write_bytes(b"%%PDF %d" % n)
        return self.write(*(f"R{n},2024-05-01,{n}.pdf" for n in range(1, count + 1)))

    def run(self, *options):
        self.out, self.err = StringIO(), StringIO()
        call_command(
            "import_receipts", "acme", self.path, *options, stdout=self.out, stderr=self.err
        )
        return self.out.getvalue()


@pytest.fixture
def index(tenant, tmp_path):
    return Importer(tmp_path / "in")
