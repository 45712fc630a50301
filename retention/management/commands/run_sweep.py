import argparse
import sys
from dataclasses import asdict
from typing import Any

from retention import store, tasks
from retention.audit import survey
from retention.cloud import sharing
from retention.management import sweep_display
from retention.management.base import RetentionCommand, printable
from retention.management.signals import stopping_gracefully
from retention.models import Tenant
from retention.sweep import preview
from retention.sweep.preview import Fate
from retention.tenants import lookup

COUNTS = ("deleted", "skipped", "failed")


class Command(RetentionCommand):
    help = "Destroy the receipts whose term has ended and that no hold keeps."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_tenants_argument(parser)
        parser.add_argument(
            "--dry-run", action="store_true", help="change nothing; say what would go and stay"
        )
        parser.add_argument(
            "--list", action="store_true", help="a dry run that names every receipt that would go"
        )
        self.add_json_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        tenants = lookup.several(options["tenant"] or [])
        if not tenants:
            self.err.print("There are no tenants yet. Add one with add_tenant.")
        tenants = sharing.our_share(tenants)
        if options["dry_run"] or options["list"]:
            self.dry_run(tenants, as_json=options["json"], list_all=options["list"])
        else:
            self.sweep(tenants, as_json=options["json"])

    def sweep(self, tenants: list[Tenant], *, as_json: bool) -> None:
        with stopping_gracefully(), sweep_display.progress_bar(self.err) as watch:
            report = tasks.sweep_and_relay(tenants, watch)
        if as_json:
            by_tenant = {tenant.slug: asdict(tenant) for tenant in report.tenants}
            self.print_json({**{c: report.total(c) for c in COUNTS}, "tenants": by_tenant})
        elif tenants:
            sweep_display.summary(self.out, report)
        for problem in report.problems():
            self.err.print(printable(problem))
        if not report.clean:
            sys.exit(1)

    def dry_run(self, tenants: list[Tenant], *, as_json: bool, list_all: bool) -> None:
        store.verified()
        refusals = survey.disagreements([tenant.id for tenant in tenants])
        previews = [preview.preview(tenant) for tenant in tenants if tenant.id not in refusals]
        if as_json:
            by_tenant = {seen.tenant.slug: _as_json(seen, list_all) for seen in previews}
            for tenant in (tenant for tenant in tenants if tenant.id in refusals):
                by_tenant[tenant.slug] = dict.fromkeys(COUNTS, 0) | {
                    "error": str(refusals[tenant.id])
                }
            totals = {c: sum(tenant[c] for tenant in by_tenant.values()) for c in COUNTS}
            self.print_json({"dry_run": True, **totals, "tenants": by_tenant})
        else:
            for seen in previews:
                sweep_display.foresight(self.out, seen, list_all=list_all)
            self.out.print("Dry run: nothing was changed.")
        for refusal in refusals.values():
            self.err.print(str(refusal))
        if refusals:
            sys.exit(1)


def _as_json(seen: preview.Preview, list_all: bool) -> dict[str, Any]:
    references = (
        preview.doomed(seen.tenant).order_by("reference").values_list("reference", flat=True)
    )
    return {
        "deleted": seen.count(Fate.DESTROY),
        "skipped": seen.count(Fate.HELD),
        "failed": seen.count(Fate.INCIDENT),
        "kept": {fate.value: n for fate, n in seen.counts.items() if fate != Fate.DESTROY},
        **({"references": list(references)} if list_all else {}),
    }
