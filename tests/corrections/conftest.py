import pytest

from tests.tenants.support import OLD, company, stored


@pytest.fixture
def tenant(gcs):
    return company(years=10)


@pytest.fixture
def receipt(gcs, tenant):
    """Due, so that whatever keeps it is the test's doing."""
    return stored(gcs, tenant, OLD)[0]
