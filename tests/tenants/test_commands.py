import os
import pty
from datetime import date

import pytest

from retention.models import AuditEntry, FiscalYear, Job, Tenant
from tests.tenants.support import company, dates, midnight, stored


def test_a_tenant_is_added_and_changed_and_its_name_stays_out_of_the_log(manage):
    added = manage("add_tenant", "acme", "--name", "[b]見本", "--year-end", "02-28")
    assert "Added acme ([b]見本): company, year ends with February, 10-year" in added.stdout
    changed = manage("set_tenant", "acme", "--name", "見本二", "--close", "--require-approval=yes")
    assert "closed, disposal needs approval" in changed.stdout
    log = AuditEntry.objects.order_by("sequence")
    assert [entry.event for entry in log] == ["tenant.added", "tenant.changed"]
    assert not log.filter(text__contains="見本").exists()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("add_tenant Bad_Slug --name N --year-end 03-31", 1, "lower-case"),
        ("add_tenant acme --name N --year-end 03-31", 1, "already a tenant"),
        ("add_tenant b --name N --year-end 02-30", 2, "not a year end"),
        ("add_tenant b --name N --year-end 03-31 --kind sole", 1, "12-31"),
        ("set_tenant acme --years 7", 1, "only be lengthened"),
        ("set_tenant acme --year-end 09-30", 1, "go together"),
        ("set_fiscal_year acme 2024-03-30 --loss yes", 1, "2023-03-31 and 2024-03-31"),
        ("set_fiscal_year acme 9999-12-31", 1, "years ahead"),
        ("set_fiscal_year acme 2024-03-31 --start 2022-04-01", 1, "18 months"),
        ("set_fiscal_year acme 2024-03-31 --extension 25", 1, "0 to 24"),
    ],
)
def test_bad_arguments_get_one_line_and_change_nothing(manage, line, status, cause):
    company(years=10)
    result = manage(*line.split())
    [message] = result.stderr.splitlines()
    assert (result.returncode, cause in message) == (status, True), message
    assert (Tenant.objects.count(), FiscalYear.objects.count()) == (1, 0)


def test_a_failed_extension_stays_owed_and_the_same_command_finishes_it(gcs, manage):
    receipts = stored(gcs, company(), date(2024, 6, 1), 2)
    line = ("set_fiscal_year", "acme", "2025-03-31", "--loss", "yes")
    gcs.fail("patch", 403, "forbidden", count=None)
    failed = manage(*line)
    assert (failed.returncode, Job.objects.count()) == (1, 1)
    assert "not every lock was extended" in failed.stderr
    gcs.clear_faults()
    done = manage(*line)
    assert (done.returncode, Job.objects.count()) == (0, 0)
    assert "because the year had a loss: the last day is 2035-05-31" in done.stdout
    assert dates(gcs, receipts) == {(midnight(2035, 7, 2),) * 2}


def test_on_a_terminal_it_asks_before_extending_a_lock(gcs, manage):
    stored(gcs, company(), date(2024, 6, 1))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    result = manage("set_tenant", "acme", "--years", "10", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "for good: 1, until 2035-07-02 00:00 JST" in result.stderr
    assert (result.returncode, Tenant.objects.get().term_years) == (1, 7)
