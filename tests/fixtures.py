"""Stores to test against. `tests.factories` fills them."""

import pytest
from django.utils import translation

from retention import classifier, slices
from tests.gcs_server import GcsServer


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(classifier, "FIRST_BACKOFF_SECONDS", 0.005)
    yield
    slices.stopping.clear()


@pytest.fixture(autouse=True)
def _english():
    """A test client's request leaves its language active in the thread."""
    translation.deactivate()


@pytest.fixture
def gcs(db, settings, _own_storage):
    """A Cloud Storage server on loopback, configured as this installation's store."""
    with GcsServer() as server:
        settings.RETENTION_STORAGE = f"gs://{server.bucket}"
        settings.STORAGE_EMULATOR_HOST = server.url
        yield server


@pytest.fixture
def chunks_of_two(monkeypatch):
    monkeypatch.setattr("retention.store.LARGEST_CHUNK", 2)
