import json

import pytest

from retention.models import AuditEntry, MonthlyCost
from tests.factories import make_receipts, make_tenant


def test_kpis_reports_a_real_sweep_and_exits_0_despite_a_miss(manage, gcs):
    make_receipts(gcs, make_tenant(), 3)
    swept = manage("run_sweep")
    assert swept.returncode == 0, swept.stderr
    make_tenant("unswept")

    text, as_json = manage("kpis"), manage("kpis", "--json")

    assert (text.returncode, as_json.returncode) == (0, 0)
    assert "Missed" in text.stdout
    result = json.loads(as_json.stdout)
    figures = [(kpi["state"], kpi["numerator"], kpi["denominator"]) for kpi in result["kpis"]]
    assert figures[:4] == [("missed", 1, 2), ("met", 3, 3), ("met", 0, None), ("met", 1, 1)]
    assert result["streak"] == {"months": 0, "gate": 3, "passed": False}
    assert len(result["review_triggers"]) == 6


def test_a_corrected_cost_replaces_the_first_and_both_are_audited(manage):
    manage("record_cost", "2025-04", "1200")

    result = manage("record_cost", "2025-04", "3,400")

    assert result.stdout == "Recorded ¥3,400 for 2025-04, in place of ¥1,200.\n"
    assert MonthlyCost.objects.get().yen == 3400
    entries = AuditEntry.objects.filter(event="system.cost_recorded").order_by("sequence")
    assert [json.loads(entry.text)["details"]["yen"] for entry in entries] == [1200, 3400]


@pytest.mark.parametrize(
    ("month", "yen", "status"),
    [("2025-13", "1", 2), ("2025-04", "1.5", 2), ("2999-01", "1", 1), ("2025-04", "9" * 12, 1)],
)
def test_a_bad_cost_is_refused_in_one_line(manage, month, yen, status):
    result = manage("record_cost", month, yen)

    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert not MonthlyCost.objects.exists()
