"""The sample tenants and their receipts. Loading again carries on, and adds nothing twice."""

import csv
from datetime import date, timedelta
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from retention.demo import pdf
from retention.errors import Refused
from retention.models import LegalHold, Tenant

YEARS = 14
MONTHS = (5, 7, 9)  # with their received dates, in one fiscal year for each sample tenant


class Sample(NamedTuple):
    slug: str
    name: str
    in_english: str
    options: tuple[str, ...]
    about: str


COMPANY = Sample(
    "mihon",
    "株式会社見本商事",
    "Mihon Trading Co., Ltd.",
    ("--year-end", "03-31"),
    "10 years; one old year is under a hold",
)
SMALL_COMPANY = Sample(
    "kakuu",
    "架空製作所合同会社",
    "Kakuu Works LLC",
    ("--year-end", "12-31", "--years", "7"),
    "7 years; 10 for a loss year, and while a loss is unknown",
)
SOLE_PROPRIETOR = Sample(
    "reidai",
    "例題デザイン事務所",
    "Reidai Design Office",
    ("--year-end", "12-31", "--years", "7", "--kind", "sole"),
    "a sole proprietor, 7 years",
)
SAMPLES = (COMPANY, SMALL_COMPANY, SOLE_PROPRIETOR)
PURCHASES = (
    ("㈱サンプル文具", "Sample Stationery Co.", "コピー用紙", "Copy paper", 3_300),
    ("仮名交通株式会社", "Kamei Transport Co.", "タクシー代", "Taxi fare", 2_200),
    ("ダミー通信株式会社", "Dummy Telecom Co.", "回線使用料", "Line rental", 8_800),
    ("喫茶たとえば", "Cafe Tatoeba", "打ち合わせ", "Coffee for a meeting", 1_100),
)


def load() -> None:
    if not settings.RETENTION_DEMO:
        raise Refused("The demo runs only in a home of its own. Start it with: make demo")
    for sample in SAMPLES:
        if not Tenant.objects.filter(slug=sample.slug).exists():
            _run("add_tenant", sample.slug, "--name", sample.name, *sample.options)
        tenant = Tenant.objects.get(slug=sample.slug)
        first_day = timezone.localdate(tenant.created_at)  # so that a later run has the same dates
        if sample == SMALL_COMPANY:
            _record_losses(tenant, first_day.year)
        _run("import_receipts", sample.slug, str(_write(sample, first_day)), "--noinput")
        if sample == COMPANY and not LegalHold.objects.filter(tenant=tenant).exists():
            year = first_day.year - 13
            span = ("--from", f"{year}-04-01", "--to", f"{year + 1}-03-31")
            _run("place_hold", sample.slug, "--reason", "税務調査 (a sample tax audit)", *span)


def _run(*arguments: str) -> None:
    call_command(*arguments, stdout=StringIO(), stderr=StringIO())


def _record_losses(tenant: Tenant, this_year: int) -> None:
    """Two years that are past 7 years and short of 10: one had a loss, and one is left unknown."""
    recorded = tenant.fiscal_years.exclude(loss="unknown").values_list("ends_on__year", flat=True)
    for year in {this_year - 10, this_year - 2} - set(recorded):
        loss = "yes" if year == this_year - 10 else "no"
        _run("set_fiscal_year", tenant.slug, f"{year}-12-31", "--loss", loss)


def index_of(sample: Sample) -> Path:
    home: Path = settings.RETENTION_HOME
    return home / "samples" / sample.slug / "index.csv"


def _write(sample: Sample, today: date) -> Path:
    index = index_of(sample)
    index.parent.mkdir(parents=True, exist_ok=True)
    years = range(today.year - YEARS, today.year + 1)
    days = [date(year, month, 1 + year * month % 28) for year in years for month in MONTHS]
    with index.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(
            ("reference", "date", "received", "amount", "counterparty", "type", "note", "file")
        )
        for count, day in enumerate([*(day for day in days if day < today), today], 1):
            seller, seller_in_english, item, item_in_english, price = PURCHASES[count % 4]
            number, amount = f"{day.year}-{count:03d}", price * (1 + count % 5)
            page = pdf.receipt(
                number, day, seller_in_english, sample.in_english, item_in_english, amount
            )
            (index.parent / f"{number}.pdf").write_bytes(page)
            received = min(day + timedelta(days=3), today)
            rows.writerow((number, day, received, amount, seller, "領収書", item, f"{number}.pdf"))
    return index
