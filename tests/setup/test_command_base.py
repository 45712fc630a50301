import json
import os
import pty
import signal
import sys

import pytest
from django.db import OperationalError
from rich.table import Table

from retention.errors import Refused
from retention.management.base import RetentionCommand, day
from retention.storage.errors import Unavailable
from tests.setup.conftest import assert_one_line


def run(action, *args):
    """Run `action(command)` as the body of a command given on a command line."""

    class Command(RetentionCommand):
        def add_arguments(self, parser):
            parser.add_argument("--on", type=day)
            self.add_noinput_argument(parser)

        def handle(self, **options):
            action(self)

    try:
        Command().run_from_argv(["manage.py", "sample", *args])
    except SystemExit as stop:
        return stop.code
    return 0


@pytest.fixture
def keyboard(monkeypatch):
    typing, reading = pty.openpty()
    with os.fdopen(typing, "wb", buffering=0) as keys, os.fdopen(reading) as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        yield keys


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (Refused("No tenant\n\x1b[2Jacme."), "No tenant [2Jacme.\n"),
        (Unavailable("503"), "The store failed: 503\n"),
        (OperationalError("connection lost\n\tDetails"), "The database failed: connection lost\n"),
    ],
)
def test_an_expected_failure_is_one_line(error, line, capsys):
    def fail(command):
        raise error

    assert run(fail) == 1
    assert capsys.readouterr() == ("", line)


@pytest.mark.parametrize("text", ["2025-02-30", "20250201", "2025-W01-1", "yesterday"])
def test_a_bad_day_is_wrong_usage(text, capsys):
    assert run(print, "--on", text) == 2

    [line] = capsys.readouterr().err.splitlines()
    assert f"{text!r} is not a date in the form YYYY-MM-DD" in line


def test_a_table_cell_cannot_steer_the_terminal(capsys):
    table = Table("Counterparty")
    table.add_row("[red]\x1b[2J商店")

    run(lambda command: command.out.print(table))

    assert "[red][2J商店" in capsys.readouterr().out


def test_users_text_stays_text(capsys):
    text = "[bold]株式会社[/] :smile: " + "long " * 40 + "name"

    run(lambda command: command.out.print(text))
    assert capsys.readouterr().out == f"{text}\n"

    run(lambda command: command.print_json({"name": text}))
    assert json.loads(capsys.readouterr().out) == {"name": text}


@pytest.mark.parametrize(("keys", "status"), [(b"y\n", 0), (b"\n", 1), (b"\x04", 1)])
def test_on_a_terminal_only_yes_goes_ahead(keyboard, keys, status, capsys):
    keyboard.write(keys)

    assert run(lambda command: command.confirm("This locks 3 receipts.")) == status
    assert "This locks 3 receipts.\nGo ahead?" in capsys.readouterr().err


def test_noinput_skips_the_question(keyboard):
    keyboard.write(b"n\n")

    assert run(lambda command: command.confirm("This locks 3 receipts."), "--noinput") == 0


def test_nothing_is_asked_without_a_terminal(capsys):
    assert run(lambda command: command.confirm("This locks 3 receipts.")) == 0
    assert capsys.readouterr() == ("", "")


def test_wrong_usage_is_one_line_and_starts_no_database(fresh):
    assert_one_line(fresh("stop_database", "--now"), "--now", status=2)
    assert fresh("no_such_command").returncode == 2
    assert not fresh.cluster.data.exists()


def test_help_leaves_out_djangos_stock_options(fresh):
    words = fresh("stop_database", "--help").stdout.split()

    assert [word for word in words if "--" in word] == ["--help"]


def test_ctrl_c_leaves_no_traceback(manage):
    code = (
        "import signal, time; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "print('working', flush=True); time.sleep(60)"
    )
    process = manage.start("shell", "--no-imports", "-c", code)
    assert process.stdout.readline() == "working\n"

    process.send_signal(signal.SIGINT)

    assert process.communicate() == ("", "Interrupted.\n")
    assert process.returncode == 130
