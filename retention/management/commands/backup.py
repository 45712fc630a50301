import argparse
from pathlib import Path
from typing import Any

from retention import backups
from retention.management.base import RetentionCommand


class Command(RetentionCommand):
    help = "Save the database, the secret key and a folder store in a new folder."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="must not exist yet")
        parser.add_argument("--no-store", action="store_true", help="leave the folder store out")

    def handle(self, *args: Any, **options: Any) -> None:
        saved = backups.back_up(options["folder"].absolute(), with_store=not options["no_store"])
        self.out.print(f"Saved in {options['folder']}: {', '.join(saved)}.")
