"""What our commands share: short help, one-line errors, and output that leaves text as it is."""

import argparse
import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from functools import cached_property
from typing import Any, NoReturn

from django.core.management.base import BaseCommand, CommandParser
from django.db import InterfaceError, OperationalError
from rich.console import Console
from rich.text import Text

from retention.errors import Refused
from retention.storage.errors import StoreError

# What users' text could steer a terminal with: every control character but tab and newline.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def day(text: str) -> date:
    """An argument type for a calendar day."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a date in the form YYYY-MM-DD")


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End the process with one line for each failure that is no bug of ours."""
    try:
        yield
    except Refused as error:
        _exit(1, str(error))
    except StoreError as error:
        _exit(1, f"The store failed: {error}")
    except (OperationalError, InterfaceError) as error:
        _exit(1, "The database failed: " + str(error).partition("\n")[0])
    except KeyboardInterrupt:
        _exit(130, "Interrupted.")


def printable(text: str) -> str:
    """Users' text as one line, without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _exit(status: int, message: str) -> NoReturn:
    sys.stderr.write(printable(message) + "\n")
    sys.exit(status)


class PlainConsole(Console):
    """Prints a string as it is, in a table too. For style, pass a `Text` or `style=`."""

    def __init__(self, file: Any) -> None:
        # Soft wrapping keeps an id or a command to paste on one line.
        super().__init__(file=file, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(CONTROLS.sub("", text), **options)


class RetentionCommand(BaseCommand):
    """Run from a shell, a failure is one line and exit 1. `call_command` gets the exception."""

    requires_system_checks = ()
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }
    interactive = True

    def needs_database(self, options: Mapping[str, Any]) -> bool:
        """Whether the entry point should get the database ready first."""
        return True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)
        if parser.called_from_command_line:
            parser.error = lambda message: _exit(  # type: ignore[method-assign]
                2, f"{subcommand}: {message} (see {subcommand} --help)"
            )
        return parser

    def run_from_argv(self, argv: list[str]) -> None:
        with one_line_errors():
            super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> Any:
        self.interactive = options.get("interactive", True)
        return super().execute(*args, **options)

    @cached_property
    def out(self) -> Console:
        """Standard output, for results."""
        return PlainConsole(self.stdout._out)

    @cached_property
    def err(self) -> Console:
        """Standard error, for progress and remarks."""
        return PlainConsole(self.stderr._out)

    def add_tenants_argument(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--tenant", action="append", metavar="SLUG", help="only this tenant; may be repeated"
        )

    def add_json_argument(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def print_json(self, result: Mapping[str, Any]) -> None:
        self.stdout.write(json.dumps(result, ensure_ascii=False, default=str))

    def add_noinput_argument(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--noinput", "--no-input", action="store_false", dest="interactive", help="don't ask"
        )

    def confirm(self, effect_text: str) -> None:
        """On a terminal, show what is about to happen, and raise Refused unless the user agrees."""
        if not (self.interactive and sys.stdin.isatty()):
            return
        self.err.print(f"{effect_text}\nGo ahead? [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in {"y", "yes"}:
            raise Refused("Cancelled. Nothing was changed.")
