import pytest

from tests.factories import make_tenant


@pytest.fixture(autouse=True)
def _tiny_pages(monkeypatch):
    for name in ("merging.PAGE", "entries.PAGE", "runner.BATCH", "runner.DEEP_BATCH"):
        monkeypatch.setattr(f"retention.reconcile.{name}", 2)


@pytest.fixture
def tenant(db):
    return make_tenant()
