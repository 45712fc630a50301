"""Keeps two intakes from working on one reference or one object at the same time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from uuid import UUID
from zlib import crc32

from django.db import Error, connection

STRIPES = 32  # a lock for each receipt of a chunk would fill Postgres's lock table


@contextmanager
def turn(tenant_id: UUID, references: Iterable[str], objects: Iterable[str]) -> Iterator[None]:
    """Spans transactions and dies with the process, so a pending upload met within is idle."""
    keys = {f"intake:{tenant_id}:{stripe}" for stripe in _stripes(references)}
    keys |= {f"adoption:{stripe}" for stripe in _stripes(objects)}
    try:
        _each("pg_advisory_lock", keys)
        yield
    finally:
        with suppress(Error):  # a lost connection took the locks with it
            _each("pg_advisory_unlock", keys)


def _stripes(names: Iterable[str]) -> set[int]:
    return {crc32(name.encode()) % STRIPES for name in names}


def _each(function: str, keys: set[str]) -> None:
    with connection.cursor() as cursor:  # always in one order, so that nobody deadlocks
        sql = f"SELECT {function}(hashtextextended(key, 0)) FROM unnest(%s::text[]) AS key"  # noqa: S608
        cursor.execute(sql, [sorted(keys)])
