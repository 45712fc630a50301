"""The one look of every command's progress bar and table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TimeRemainingColumn,
)
from rich.table import Table

plain_table = partial(Table, box=box.SIMPLE, show_edge=False)


@contextmanager
def progress_bar(
    console: Console, title: str, total: int | None = None, last: ProgressColumn | None = None
) -> Iterator[Callable[..., None]]:
    """Yields rich's `update` for one bar, which only a terminal shows and which leaves no trace."""
    columns = (title, BarColumn(), MofNCompleteColumn(), last or TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        yield partial(bar.update, bar.add_task("", total=total))
