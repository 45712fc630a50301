"""Every list, and a spread of searches, on 5 million receipts, beside a stock ModelAdmin."""

import logging
import re
import time
from datetime import date
from statistics import median

from django.contrib import admin
from django.db import connection
from django.test import override_settings
from django.urls import path

from benchmarks import bench, crowd
from retention.admin import display
from retention.admin.site import site
from retention.models import AuditEntry, DeletionEvent, Receipt
from retention_console import urls
from tests.console.support import inspector, officer, operator, signed_in

GOAL_MS = 300
SEARCHES = {
    Receipt: [
        "",
        "o=2",
        "p=200",
        "counterparty=商事",
        "counterparty=田",
        f"counterparty={crowd.RARE}",
        "counterparty=存在しない",
        "counterparty=ｻｸﾗ&amount_from=10000&date_from=2019-01-01",
        "date_from=2016-01-01&date_to=2025-12-31",
        "date_from=2024-06-03&date_to=2024-06-04",
        "date_from=2024-06-03&date_to=2024-06-04&date_of=either",
        "amount_from=1000&amount_to=500000",
        "amount_from=123456&amount_to=123456",
        "document_type=契約書&amount_from=900000",
        "document_type=absent",
        "blank_date=on",
        "blank_amount=on&blank_counterparty=on",
        "reference=R-1234",
        "reference=D-1234",
        "fiscal_year={year}",
        "fiscal_year={year}&counterparty=存在しない",
        "state=held",
        "state=due",
        "state=due_held",
        "state=due&counterparty=存在しない",
    ],
    DeletionEvent: ["", "gcs_delete_status=lost", "reference=D-1234", "until=2015-01-01"],
    AuditEntry: [
        "",
        "event=receipt.stored",
        "event=hold.placed",
        "subject=R-1234",
        "actor={actor}",
        "since=2024-06-01&until=2024-06-30",
    ],
}


class Stock(admin.ModelAdmin):
    def has_view_permission(self, request, obj=None):
        return True


stock = admin.AdminSite(name="stock")
stock.register(
    Receipt,
    Stock,
    list_display=("reference", "transaction_date", "counterparty", "amount", "tenant"),
    list_filter=("tenant",),
    search_fields=("counterparty",),
    ordering=("-transaction_date",),
    list_per_page=50,
)
stock.register(AuditEntry, Stock, list_filter=("tenant", "event"), ordering=("-occurred_at",))
urlpatterns = [path("stock/", stock.urls), *urls.urlpatterns]


def run(scale):
    logging.getLogger("django.request").setLevel(logging.ERROR)  # some roles lack some pages
    with bench.fresh_bucket():
        began = time.monotonic()
        boss = operator()
        tenant = crowd.seed(int(5_000_000 * scale), boss)
        bench.show(
            f"seeding {Receipt.objects.count():,} receipts", f"{time.monotonic() - began:.0f} s"
        )
        measure(tenant, boss)


@override_settings(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["testserver"])
def measure(tenant, boss):
    people = {
        "operator": boss,
        "officer": officer(tenant),
        "inspector": inspector(tenant, date(2022, 4, 1), date(2025, 3, 31)),
    }
    clients = {role: signed_in(user) for role, user in people.items()}
    print(f"{'ms (queries)':<66} {' '.join(f'{role:>11}' for role in clients)}")
    slowest = []
    for label, url in pages(tenant, boss):
        timings = [timed(client, url) for client in clients.values()]
        cells = [f"{each[0]:.0f} ({each[1]})" if each else "-" for each in timings]
        slowest.append(max(each[0] for each in timings if each))
        bench.show(label[:66], " ".join(f"{cell:>11}" for cell in cells))
    over = sum(ms > GOAL_MS for ms in slowest)
    note = f"median {median(slowest):.0f} ms; {over} of {len(slowest)} over {GOAL_MS} ms"
    bench.show("slowest page", f"{max(slowest):.0f} ms", note)
    own = f"?tenant__id__exact={tenant.id}"
    for label, url in {
        "receipts, all tenants": "receipt/",
        "receipts of the tenant": f"receipt/{own}",
        "a counterparty in the tenant": f"receipt/{own}&q={crowd.RARE}",
        "audit log of the tenant": f"auditentry/{own}",
    }.items():
        ms, _queries = timed(clients["operator"], f"/stock/retention/{url}")
        bench.show(f"baseline: stock ModelAdmin, {label}", f"{ms:,.0f} ms")


def pages(tenant, boss):
    yield "dashboard", "/admin/"
    for page in site._registry.values():
        yield f"{page.title()}, all tenants", page.url()
    known = {"year": tenant.fiscal_years.get(ends_on="2024-03-31").id, "actor": boss.email}
    for model, queries in SEARCHES.items():
        for query in queries:
            url = f"{display.list_url(model, tenant=tenant.id)}&{query.format(**known)}"
            yield f"{model._meta.db_table} of the tenant {query}", url
    receipt = Receipt.objects.filter(tenant=tenant, transaction_date__year=2024)[0]
    entry = AuditEntry.objects.filter(subject_id=receipt.id)[0]
    for row in (tenant, receipt, entry, DeletionEvent.objects.filter(tenant=tenant)[0]):
        yield f"one {row._meta.verbose_name}", display.url_of(row)


def timed(client, url):
    """The median of three requests, in ms, and their queries. None if the role has no such page."""
    times, queries = [], []

    def counting(execute, sql, *rest):
        queries.append(sql)
        return execute(sql, *rest)

    for _ in range(3):
        queries.clear()
        began = time.monotonic()
        with connection.execute_wrapper(counting):
            response = client.get(url)
        times.append((time.monotonic() - began) * 1000)
        if response.status_code in (403, 404):
            return None
        assert response.status_code == 200, (url, response.status_code)
        assert not re.search(rb'class="rc-(error|panel rc-bad)" role="alert"', response.content), (
            url
        )
    return median(times), len(queries)
