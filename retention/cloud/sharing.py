"""Dividing the tenants among the tasks of a Cloud Run Job."""

import os
import re
from collections.abc import Sequence

from retention.errors import Refused
from retention.models import Tenant

INDEX, COUNT = "CLOUD_RUN_TASK_INDEX", "CLOUD_RUN_TASK_COUNT"


def our_share(tenants: Sequence[Tenant]) -> list[Tenant]:
    """By id alone, so that tasks which see different lists still agree on whose each one is."""
    index, count = (os.environ.get(name, "").strip() for name in (INDEX, COUNT))
    if not (index or count):
        return list(tenants)
    if not re.fullmatch(r"\d{1,9} \d{1,9}", f"{index} {count}") or int(index) >= int(count):
        raise Refused(
            f"{INDEX} must be a whole number below {COUNT}; they are {index!r} and {count!r}."
        )
    return [tenant for tenant in tenants if tenant.id.int % int(count) == int(index)]
