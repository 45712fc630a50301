"""What every form of index is turned into, and what can be wrong with it."""

from collections.abc import Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _

HEADER_WITHIN = 30  # records; those before the header are a title

Record = tuple[int, list[str]]
Records = Iterator[Record]


class Doubtful(str):
    """A cell that is refused with this cause, in the columns that have one of these meanings."""

    cause: str
    meanings: tuple[str, ...]

    @classmethod
    def of(cls, text: str, cause: str, *meanings: str) -> "Doubtful":
        cell = cls(text)
        cell.cause, cell.meanings = cause, meanings
        return cell

    def spoils(self, meaning: str) -> bool:
        return not self.meanings or meaning in self.meanings


class Problem(NamedTuple):
    line: int
    column: str
    cause: str

    def __str__(self) -> str:
        if self.column:
            return _("Line %(line)d, column %(column)s: %(cause)s") % self._asdict()
        return _("Line %(line)d: %(cause)s") % self._asdict()


class Skipped(NamedTuple):
    """A title, a total or a repeated header."""

    line: int
    text: str
