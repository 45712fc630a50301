"""Counts that stop early, for sentences on a page that has to be quick."""

from typing import Any

from django.db.models import QuerySet

from retention.admin.paging import MOST_COUNTED


def capped(*selections: QuerySet[Any]) -> str:
    count = sum(rows.order_by()[: MOST_COUNTED + 1].count() for rows in selections)
    return f"{MOST_COUNTED:,}+" if count > MOST_COUNTED else f"{count:,}"
