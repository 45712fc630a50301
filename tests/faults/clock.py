"""Lets years pass for Postgres and the store alike, with no hook in the product.

In the test database, a schema with a shifted now() and clock_timestamp() goes ahead of pg_catalog.
"""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from django.contrib.postgres.functions import TransactionNow
from django.db import connection

from tests.sweep.support import sql

# A column's default was bound to the real function when its table was made.
SHIFTED = {"clock_timestamp()": "shifted.clock_timestamp()", "CURRENT_TIMESTAMP": "shifted.now()"}
DEFAULTS = """
    SELECT table_name, column_name, column_default FROM information_schema.columns
    WHERE table_schema = 'public' AND column_default = ANY(%s)"""


class Clock:
    shift = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.shift

    def set(self, moment):
        """It runs on from there."""
        self.shift = moment - datetime.now(UTC)
        sql(f"{self._function('now', 'STABLE')}; {self._function('clock_timestamp', 'VOLATILE')}")

    def _function(self, name, volatility):
        return f"""
            CREATE OR REPLACE FUNCTION shifted.{name}() RETURNS timestamptz {volatility}
            RETURN pg_catalog.{name}() + interval '{self.shift.total_seconds():f} seconds'"""


@contextmanager
def movable_clock():
    clock = Clock()
    alter = f"ALTER ROLE CURRENT_USER IN DATABASE {connection.settings_dict['NAME']}"
    defaults = sql(DEFAULTS, list(SHIFTED))
    sql("CREATE SCHEMA shifted")
    clock.set(clock())
    _set_defaults((table, column, SHIFTED[real]) for table, column, real in defaults)
    sql(f"{alter} SET search_path = public, shifted, pg_catalog")
    connection.close()
    try:
        # CURRENT_TIMESTAMP is a keyword for the same function, and no search path reaches it.
        with patch.object(TransactionNow, "template", "now()"):
            yield clock
    finally:
        connection.close()
        sql(f"{alter} RESET search_path; SET search_path = public")
        _set_defaults(defaults)
        sql("DROP SCHEMA shifted CASCADE; SELECT setval('store_booked_until', 0)")


def _set_defaults(defaults):
    sql(";".join('ALTER TABLE "{}" ALTER "{}" SET DEFAULT {}'.format(*row) for row in defaults))
