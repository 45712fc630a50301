import pytest

from tests.api.support import Api
from tests.factories import make_tenant


@pytest.fixture
def tenant(gcs):
    return make_tenant()


@pytest.fixture
def api(tenant):
    return Api(tenant)
