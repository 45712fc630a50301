"""A plan's rows and problems, kept in a temporary file so that memory stays flat."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from retention.intake.records import Problem
from retention.intake.rows import Row

T = TypeVar("T")


class Spool(Generic[T]):
    def __init__(self) -> None:
        # With no name, SQLite makes a private file that goes with the process, however that ends.
        self._db = sqlite3.connect("")
        self._db.executescript("""
            PRAGMA journal_mode = OFF;
            CREATE TABLE rows (object TEXT, row BLOB);
            CREATE TABLE seen (key TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID;
            CREATE TABLE problems (line INTEGER, header TEXT, cause TEXT);
            CREATE TABLE chunks (chunk BLOB);
        """)
        self.problem_count = 0

    def close(self) -> None:
        self._db.close()

    def report(self, problem: Problem) -> None:
        self.problem_count += 1
        self._db.execute("INSERT INTO problems VALUES (?, ?, ?)", problem)

    def problems(self) -> Iterator[Problem]:
        return map(Problem._make, self._db.execute("SELECT * FROM problems ORDER BY line, rowid"))

    def other_line_with(self, key: str, line: int) -> int | None:
        if self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (key, line)).rowcount:
            return None
        return int(self._db.execute("SELECT line FROM seen WHERE key = ?", (key,)).fetchone()[0])

    def add_row(self, row: Row) -> None:
        self._db.execute("INSERT INTO rows VALUES (?, ?)", (row.object, pickle.dumps(row)))

    def rows(self, size: int) -> Iterator[list[Row]]:
        """Uploads in the index's order, then objects in the order that the store lists them."""
        cursor = self._db.execute("SELECT row FROM rows ORDER BY object, rowid")
        while found := cursor.fetchmany(size):
            yield [pickle.loads(row) for (row,) in found]  # noqa: S301 - our own

    def add_chunk(self, chunk: Sequence[T]) -> None:
        self._db.execute("INSERT INTO chunks VALUES (?)", (pickle.dumps(chunk),))

    def __iter__(self) -> Iterator[T]:
        for (chunk,) in self._db.execute("SELECT chunk FROM chunks ORDER BY rowid"):
            yield from pickle.loads(chunk)  # noqa: S301 - our own
