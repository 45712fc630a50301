"""The log's format, its chains, and the page that describes them."""

import hashlib
import re
import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pytest
from django.db import connection

from retention import chain
from retention.audit import log
from retention.holds import placing, releasing
from retention.models import (
    AuditEntry,
    ReceiptVersion,
    User,
)
from retention.models.evidence import DIGESTED
from tests.conftest import ROOT
from tests.factories import (
    make_receipt,
    make_receipts,
    make_tenant,
    triggers_off,
)
from tests.sweep.support import (
    elsewhere,
    let_the_delay_pass,
    sql,
    sweep,
)

PAGE = (ROOT / "docs/audit-log.md").read_text()
ONE = UUID(int=1)


def run_the_recipe():
    query, program = (
        re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("sql", "python")
    )
    with connection.cursor() as cursor, cursor.copy(f"COPY ({query}) TO STDOUT CSV HEADER") as rows:
        export = b"".join(rows).decode()
    command = [sys.executable, "-I", "-c", program]
    return subprocess.run(command, input=export, capture_output=True, text=True, check=False)


def test_the_canonical_text_never_changes():
    value = {
        "z": [None, True, 7, ONE, date(2026, 1, 2)],
        "at": datetime(2026, 1, 2, 9, tzinfo=timezone(timedelta(hours=9))),
        "amounts": [Decimal(text) for text in ("1100.00", "12.50", "-0.00", "1E+3")],
        "text": {"b": '㈱"\\\n\x1f/', "B": ""},
    }
    assert chain.canonical(value) == (
        '{"amounts":["1100","12.5","0","1000"],"at":"2026-01-02T00:00:00.000000Z",'
        r'"text":{"B":"","b":"㈱\"\\\n\u001f/"},'
        '"z":[null,true,7,"00000000-0000-0000-0000-000000000001","2026-01-02"]}'
    )


def test_the_hashes_are_those_that_sha256sum_gives():
    leaf = chain.leaf('{"a":"領収書"}')
    link = chain.link(chain.GENESIS, 1, leaf)
    digest = chain.digest(ONE, note="領収書", amount=Decimal(0), a=None, b="", c=False)
    assert leaf == "0f88fe42893efe6a052f700743aff295e3f801d2070fa0c9666f636e14211dd1"
    assert link == "7b50ee94117d225a00b23b750c3ccea711c2ae8b6c5cfa7ea813876b4cfac2b7"
    assert digest == "c4ecf9049a40bcba8d7fd2e21d29e536ea7dad53a1dd33421a4a5bfad9278340"


def test_the_page_lists_the_fields_that_each_digest_covers():
    def listed(table):
        return set(re.findall("`(.*?)`", re.search(rf"\| `{table}` \|(.*)", PAGE)[1]))

    assert listed("deletion_events") == set(DIGESTED)
    covered = ReceiptVersion().details() | ReceiptVersion().standing()
    assert listed("receipt_versions") == {"reference", "reason", *covered}


def test_concurrent_appends_keep_each_chain_unbroken(db):
    tenant = make_tenant()
    with elsewhere(workers=6) as pool:
        list(
            pool.map(
                lambda key: log.record(key, "system.tested", ONE, None), [tenant.id, None] * 30
            )
        )
    assert run_the_recipe().stdout.splitlines() == [
        f"{tenant.id} 30 {log.head(tenant.id)[1]}",
        f"system 30 {log.head(None)[1]}",
    ]


def test_a_real_log_verifies_and_holds_no_typed_text(gcs):
    tenant, officer = make_tenant(), User.objects.create(email="typed@example.com")
    make_receipt(gcs, tenant, reference="typed-1", counterparty="typed", note="typed")
    held = placing.place(tenant, "typed reason", actor=officer)
    releasing.release(held, "typed release", actor=officer)
    let_the_delay_pass()
    sweep()
    entries = {entry.event: entry for entry in AuditEntry.objects.all()}
    assert {"hold.placed", "hold.release_requested", "receipt.destroyed"} <= entries.keys()
    assert not [entry.text for entry in entries.values() if "typed" in entry.text]
    salted = f'{held.salt}\n{{"reason":"typed reason"}}'
    assert entries["hold.placed"].details["reason"] == hashlib.sha256(salted.encode()).hexdigest()
    assert run_the_recipe().stdout == "{} {} {}\n".format(tenant.id, *log.head(tenant.id))


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE audit_log SET text = replace(text, 'stored', 'lost') WHERE sequence = 2",
        "DELETE FROM audit_log WHERE sequence = 2",
        (
            "UPDATE audit_log SET sequence = 9 WHERE sequence = 2;"
            " UPDATE audit_log SET sequence = 2 WHERE sequence = 3"
        ),
    ],
)
def test_the_recipe_finds_a_changed_removed_or_moved_entry(gcs, tampering):
    make_receipts(gcs, make_tenant(), 3)
    with triggers_off():
        sql(tampering)
    result = run_the_recipe()
    assert result.returncode == 1
    assert "broken at entry 2" in result.stderr
