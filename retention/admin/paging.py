"""Pages of lists that are too long to count."""

from functools import cached_property
from typing import Any

from django.contrib.admin.views.main import PAGE_VAR
from django.core.paginator import Paginator
from django.db import connection
from django.db.models import QuerySet
from django.http import HttpRequest

MOST_COUNTED = 10_000


def page_asked(request: HttpRequest) -> int:
    typed = request.GET.get(PAGE_VAR, "")
    return max(1, int(typed)) if typed.isdecimal() and len(typed) < 10 else 1


class MoreThan(int):
    """Reads as capped wherever the stock templates print it, "Select all" above all."""

    def __str__(self) -> str:
        return f"{int(self):,}+"


class CappedPaginator(Paginator):  # type: ignore[type-arg]
    """Counts only so far beyond the page that is open, so paging on still reaches every row."""

    template_name = "console/pagination.html"

    def __init__(self, rows: QuerySet[Any], per_page: int, number: int = 1) -> None:
        super().__init__(rows, per_page)
        self.rows, self.skipped = rows, (number - 1) * per_page
        self.most = self.skipped + MOST_COUNTED

    @cached_property
    def counted(self) -> int:
        return self.rows.order_by()[: self.most + 1].count()

    @cached_property
    def count(self) -> int:
        return MoreThan(self.most) if self.counted > self.most else self.counted


class OnePassPaginator(CappedPaginator):
    """Gets the count and the page's ids from one pass over an index, then reads just those rows."""

    @cached_property
    def _pass(self) -> tuple[int, list[Any]]:
        if self.rows.query.is_empty():
            return 0, []
        sql, params = self.rows.values("pk")[: self.most + 1].query.sql_with_params()
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT count(*), (array_agg(id))[%s:%s] FROM ({sql}) AS found (id)",  # noqa: S608
                (self.skipped + 1, self.skipped + self.per_page, *params),
            )
            count, ids = cursor.fetchone()
        return count, ids or []

    @cached_property
    def counted(self) -> int:
        return self._pass[0]

    def shown(self) -> QuerySet[Any]:
        rows = self.rows.all()
        rows.query.clear_where()  # the ids have passed it, and it would be worked out again
        return rows.filter(pk__in=self._pass[1])
