"""What the commands that edit terms share: show the effect, ask, edit, and extend the locks."""

import argparse
import sys
from collections.abc import Callable
from typing import TypeVar

from retention import slices
from retention.classifier import Diverged
from retention.errors import Refused
from retention.management.base import RetentionCommand, printable
from retention.management.signals import stopping_gracefully
from retention.models import Tenant
from retention.storage.errors import StoreError
from retention.tenants import editing, effects, extending, years
from retention.terms import YearEnd

T = TypeVar("T")
STILL_OWED = "The worker or the next run_sweep will carry on, and the longer term already applies."


def year_end(text: str) -> YearEnd:
    """An argument type."""
    try:
        return editing.parse_year_end(text)
    except Refused as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def summary(tenant: Tenant) -> str:
    end = years.year_end(tenant)
    facts = [
        tenant.get_kind_display().lower(),
        "year ends with February" if end == (2, 29) else f"year ends {end}",
        f"{tenant.term_years}-year term",
        tenant.status,
    ]
    if tenant.requires_approval:
        facts.append("disposal needs approval")
    return f"{tenant.slug} ({printable(tenant.name)}): {', '.join(facts)}."


class TermEditCommand(RetentionCommand):
    def agree_and_edit(self, tenant: Tenant, edit: Callable[[], T]) -> T:
        effect = effects.preview(tenant, edit)
        self.err.print(effect.describe())
        if effect.is_grave:
            self.confirm("Neither a lock nor a disposal can be undone.")
        return edit()

    def extend(self, tenant: Tenant) -> None:
        try:
            with stopping_gracefully():
                extension = extending.extend_and_wait(tenant)
        except slices.Deferred as stop:
            raise Refused(
                f"Saved, but stopped before every lock was extended. {STILL_OWED}"
            ) from stop
        except Diverged as error:
            raise Refused(f"Saved, but not sealed. {error}") from error
        except StoreError as error:
            raise Refused(
                f"Saved, but not every lock was extended, because the store failed: {error}"
                f" {STILL_OWED}"
            ) from error
        except Refused as problem:
            raise Refused(f"Saved, but another year needs correcting: {problem}") from problem
        if extension.extended:
            self.out.print(f"Receipts extended: {extension.extended:,}.")
        for reference in extension.gone_references:
            self.err.print(f"Already gone: {printable(reference)}")
        if extension.gone:
            self.err.print(
                f"Receipts that were gone, and could not be extended: {extension.gone:,}."
            )
            sys.exit(1)
