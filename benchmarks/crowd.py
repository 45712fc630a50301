"""Millions of rows by SQL, for pages to be timed on. They have no objects, and no real hashes."""

from contextlib import contextmanager
from datetime import date

from django.db import connection

from retention.models import LegalHold, Tenant
from retention.tenants.calendar import Calendar
from tests.factories import triggers_off

TENANTS = 91  # the first has a tenth of the rows
RARE = "㈱国税商事"
TABLES = ["receipts", "receipt_versions", "audit_log", "deletion_events"]
WORDS = {
    "forms": "株式会社 ㈱ 株式会社 有限会社 （株） 合同会社",
    "places": "東京 大阪 北海 九州 中央 日本 関西 横浜 京都 名古屋 さくら サクラ ｱｻﾋ 第一 ＡＢＣ",
    "names": "山田 佐藤 鈴木 髙橋 田中 伊藤 渡邊 中村 小林 加藤 吉田 松本 井上 木村 清水 森 池田",
    "trades": "商事 物産 電機 運輸 建設 印刷 食品 システム ｻｰﾋﾞｽ 不動産 工業 交通 書店 タクシー",
    "types": "領収書 領収書 領収書 領収書 請求書 請求書 納品書 見積書 契約書",
}


def _pick(words):
    """Early words are the commoner, as some suppliers are."""
    return f"(%({words})s::text[])[1 + floor(random() ^ 2 * {len(WORDS[words].split())})::int]"


# Rows arrive by date, with the tenants interleaved, so a tenant's are spread over the whole table.
RECEIPTS = f"""
    INSERT INTO receipts (tenant_id, reference, transaction_date, received_on, amount, currency,
        counterparty, document_type, note, file_name, object_name, content_type, size, checksum,
        checksum_algorithm, crc32c, generation, never_locked, stored_at, not_due_before,
        retention_expires_at)
    SELECT (%(tenants)s::uuid[])[CASE WHEN n %% 10 = 0 THEN 1 ELSE 2 + n / 10 %% {TENANTS - 1} END],
        'R-' || n / 10 || CASE WHEN n %% 10 = 0 THEN '' ELSE '-' || n %% 10 END,
        CASE WHEN random() > 0.005 THEN day END, day + (random() * 20)::int,
        CASE WHEN random() > 0.01 THEN round(10 ^ (2 + 4 * random() ^ 1.5)) END, 'JPY',
        CASE WHEN n %% 100000 = 500 THEN '株式会社国税商事' WHEN random() < 0.01 THEN ''
            ELSE {" || ".join(map(_pick, ["forms", "places", "names", "trades"]))} END,
        {_pick("types")}, '', n || '.pdf', 'receipts/' || repeat(md5(n::text), 2),
        'application/pdf', 80000, repeat(md5(n::text), 2), 'sha256', '00000000', 1, false,
        day + 21, day + 51, make_date(extract(year FROM day - 90)::int + 11, 7, 2)
    FROM generate_series(1, %(count)s) n,
        LATERAL (SELECT date '2015-04-01' + (n::bigint * 4000 / %(count)s)::int AS day) AS dated"""
VERSIONS = """
    INSERT INTO receipt_versions (receipt_id, number, reason, transaction_date, received_on,
        amount, currency, counterparty, document_type, note, file_name)
    SELECT id, {number}, '', transaction_date, received_on, amount, currency, counterparty,
        document_type, note, file_name
    FROM receipts"""
DELETIONS = """
    INSERT INTO deletion_events (tenant_id, receipt_id, reason, gcs_delete_status, occurred_at,
        reference, object_name, generation, checksum, checksum_algorithm, transaction_date,
        received_on, retention_expires_at)
    SELECT tenant_id, gen_random_uuid(), 'retention_expired', 'success', stored_at,
        'D' || substr(reference, 2), object_name, 1, checksum, 'sha256', transaction_date - 4000,
        received_on - 4000, stored_at
    FROM receipts WHERE stored_at < '2017-06-01'"""
ENTRIES = """
    INSERT INTO audit_log (tenant_id, sequence, occurred_at, event, actor_id, subject_id, text,
        format, leaf, hash)
    SELECT tenant_id, 1000 + row_number() OVER (), stored_at, 'receipt.stored',
        CASE WHEN random() < 0.2 THEN %(actor)s::uuid END, id,
        format('{"actor":null,"at":"%%s","details":{"digest":"%%s","object":"%%2$s"},'
            '"event":"receipt.stored","id":"%%s","subject":"%%3$s","tenant":"%%s"}',
            stored_at, checksum, id, tenant_id),
        1, checksum, checksum
    FROM receipts"""


def seed(count, actor):
    """Returns the largest tenant. One receipt in a hundred is corrected; one month is held."""
    tenants = [_tenant(number) for number in range(TENANTS)]
    values = {name: words.split() for name, words in WORDS.items()}
    values |= {"tenants": [tenant.id for tenant in tenants], "count": count, "actor": actor.id}
    with triggers_off() as cursor, _indexed_afterwards(cursor):
        cursor.execute("SELECT setseed(0.5)")
        for statement in (RECEIPTS, VERSIONS.format(number=1), DELETIONS, ENTRIES):
            cursor.execute(statement, values)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
        cursor.execute(f"{VERSIONS.format(number=2)} WHERE random() < 0.01")
        LegalHold.objects.create(
            tenant=tenants[0],
            scope="range",
            date_from=date(2015, 6, 1),
            date_to=date(2015, 6, 30),
            reason="Inspection",
        )
        cursor.execute("VACUUM ANALYZE")
    return tenants[0]


def _tenant(number):
    tenant = Tenant.objects.create(
        slug=f"tenant-{number}", name=f"見本{number}", year_end_month=3, year_end_day=31
    )
    calendar = Calendar(tenant)
    for year in range(2015, 2027):
        calendar.year_of(date(year, 4, 1))
    calendar.save()
    return tenant


@contextmanager
def _indexed_afterwards(cursor):
    cursor.execute(
        """SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
            format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname,
                pg_get_constraintdef(oid))
        FROM pg_constraint WHERE conrelid = ANY(%(tables)s::regclass[]) AND contype = 'u'
        UNION ALL
        SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
        FROM pg_index WHERE indrelid = ANY(%(tables)s::regclass[]) AND NOT indisunique""",
        {"tables": TABLES},
    )
    indexes = cursor.fetchall()
    for drop, _create in indexes:
        cursor.execute(drop)
    yield
    for _drop, create in indexes:
        cursor.execute(create)
