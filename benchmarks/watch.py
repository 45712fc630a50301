"""The hourly watch over 250 tenants, each with a year's receipts about to fall due."""

import time

from django.db import connection

from benchmarks import bench
from retention.alerts.watch import watch
from retention.models import Alert, AlertKind
from tests.alerts.support import age_alerts
from tests.factories import LONG_AGO, make_tenant, triggers_off

TENANTS = 250


def run(scale):
    each = int(20_000 * scale)
    with bench.fresh_bucket():
        for n in range(TENANTS):
            make_tenant(f"t{n}")
        _seed(each)
        _measure(f"watch, {each * TENANTS:,} receipts, {TENANTS} notices owed")
        age_alerts(8)
        _measure("watch, a week later, none owed")
        assert Alert.objects.filter(kind=AlertKind.FALLING_DUE).count() == TENANTS


def _measure(what):
    began = time.monotonic()
    watch()
    bench.show(what, f"{time.monotonic() - began:.2f} s")


def _seed(each):
    with triggers_off() as cursor:
        cursor.execute(
            """INSERT INTO receipts (tenant_id, reference, object_name, generation, size, checksum,
                checksum_algorithm, crc32c, content_type, currency, counterparty, document_type,
                note, file_name, never_locked, transaction_date, received_on, stored_at,
                not_due_before, retention_expires_at)
            SELECT t.id, n, concat(t.id, n), 1, 1, '', 'md5', '', '', 'JPY', '', '', '', '', false,
                %s, %s, now() - interval '90 days', now(),
                date_trunc('day', now()) + interval '20 days' + mod(n, 10) * interval '1 year'
            FROM tenants t, generate_series(1, %s) n""",
            [LONG_AGO, LONG_AGO, each],
        )
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
