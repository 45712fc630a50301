from datetime import date
from decimal import Decimal

import pytest

from retention import db as database
from retention.errors import Refused
from retention.holds import placing
from retention.models import FormerDetails, Receipt, ReceiptVersion
from retention.search import Criteria, search
from tests.factories import ids, make_receipt, make_tenant


@pytest.fixture
def tenant(db):
    return make_tenant()


def found(**criteria):
    return ids(search(Receipt.objects.all(), Criteria(**criteria)))


def correct(receipt, **changes):
    Receipt.objects.filter(id=receipt.id).update(**changes)
    receipt.refresh_from_db()
    number = receipt.versions.count() + 1
    database.copy([ReceiptVersion(receipt=receipt, number=number, **receipt.details())])


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("株式会社国税商事", "㈱国税商事"),
        ("（株）国税　商事", "国税商事 株式会社"),
        ("株式会社国税商事", "税"),
        ("株式会社国税商事", "国税"),
        ("ｻｸﾗｺﾝﾋﾟｭｰﾀｰ", "さくら・こんぴゅーた"),
        ("キヤノン販売", "キャノン"),
        ("ＡＣＭＥ CAFÉ", "acme café"),
        ("髙橋工務店", "高橋"),
        ("100%_果汁", "%_"),
        ("㍿" + "㌖" * 499, "キロメートル"),
    ],
    ids=lambda name: name[:12],
)
def test_a_counterparty_is_found_across_spellings_and_kept_as_typed(gcs, tenant, stored, typed):
    receipt = make_receipt(gcs, tenant, counterparty=stored)
    make_receipt(gcs, tenant, counterparty="株式会社見本物産")

    assert found(counterparty=typed) == {receipt.id}
    assert receipt.counterparty == stored


def test_the_longest_values_fit_the_index(gcs, tenant):
    name = "".join(chr(0x20000 + n * 37) for n in range(500))
    receipt = make_receipt(gcs, tenant, counterparty=name, document_type=name[::5])

    assert found(counterparty=name[-2:]) == {receipt.id}


def test_a_legal_form_alone_is_refused_and_is_not_a_blank_name(gcs, tenant):
    make_receipt(gcs, tenant, counterparty="株式会社")

    assert found(blank_counterparty=True) == set()
    with pytest.raises(Refused, match="own name"):
        found(counterparty="㈱")


def test_ranges_include_their_ends_and_combine(gcs, tenant):
    rows = {
        (day, amount): make_receipt(gcs, tenant, transaction_date=date(2012, 5, day), amount=amount)
        for day in (1, 2, 3)
        for amount in (-1, 0, 1)
    }
    make_receipt(gcs, make_tenant("other"), transaction_date=date(2012, 5, 2), amount=0)
    day, zero = date(2012, 5, 2), Decimal(0)

    exact = found(tenant=tenant, date_from=day, date_to=day, amount_from=zero, amount_to=zero)

    assert exact == {rows[2, 0].id}
    assert found(date_to=date(2012, 5, 1), amount_from=zero) == ids([rows[1, 0], rows[1, 1]])
    assert len(found(tenant=tenant, date_from=date(2012, 6, 1), date_of="either")) == 9


def test_each_blank_is_searchable_and_zero_is_not_blank(gcs, tenant):
    make_receipt(gcs, tenant, amount=0)
    blanks = {
        "blank_date": make_receipt(gcs, tenant, transaction_date=None),
        "blank_amount": make_receipt(gcs, tenant, amount=None),
        "blank_counterparty": make_receipt(gcs, tenant, counterparty="　"),
    }

    for name, receipt in blanks.items():
        assert found(**{name: True}) == {receipt.id}


def test_a_fiscal_year_takes_in_either_date_and_the_undated(gcs, tenant):
    later, inside = date(2013, 4, 1), date(2013, 3, 31)
    undated = {"transaction_date": None, "received_on": None, "assumed_received_on": inside}
    own = [
        make_receipt(gcs, tenant, transaction_date=inside, received_on=later),
        make_receipt(gcs, tenant, transaction_date=date(2012, 3, 31)),
        make_receipt(gcs, tenant, **undated),
    ]
    make_receipt(gcs, tenant, transaction_date=later, received_on=later)
    make_receipt(gcs, make_tenant("other"))

    assert found(fiscal_year=tenant.fiscal_years.get()) == ids(own)


def test_held_and_due_are_told_apart(gcs, tenant):
    due, due_held = make_receipt(gcs, tenant), make_receipt(gcs, tenant)
    held = make_receipt(gcs, tenant, expires_in_days=90)
    placing.place(tenant, "Audit", receipt_ids=[due_held.id, held.id])

    assert found(state="due") == {due.id}
    assert found(state="due_held", tenant=tenant) == {due_held.id}
    assert found(state="held") == {due_held.id, held.id}


@pytest.mark.parametrize(
    ("span", "count"), [({}, 5), ({"date_from": date(2012, 9, 1)}, 4)], ids=["tenant", "range"]
)
def test_the_held_filter_agrees_with_the_rule(gcs, tenant, span, count):
    autumn = date(2012, 10, 1)
    for dates in ({}, {"transaction_date": None}, {"transaction_date": autumn}):
        make_receipt(gcs, tenant, **dates)
    make_receipt(gcs, tenant, received_on=autumn)
    correct(make_receipt(gcs, tenant, transaction_date=autumn), transaction_date=date(2012, 5, 1))
    make_receipt(gcs, make_tenant("other"), transaction_date=autumn)
    placing.place(tenant, "Audit", **span)

    assert found(state="held") == ids(Receipt.objects.held())
    assert len(found(state="held", tenant=tenant)) == count


@pytest.mark.parametrize("most_named", [0, 500])
def test_an_earlier_version_finds_a_receipt_only_as_a_whole(gcs, tenant, monkeypatch, most_named):
    monkeypatch.setattr("retention.search._MOST_NAMED", most_named)
    receipt = make_receipt(gcs, tenant, counterparty="旧商店", amount=100)
    correct(receipt, counterparty="新商店", amount=200)
    correct(receipt, amount=300)

    def by_former(**criteria):
        return [r.found_by_former for r in search(Receipt.objects.all(), Criteria(**criteria))]

    assert by_former(counterparty="旧") == by_former(amount_from=200, amount_to=200) == [True]
    assert by_former(counterparty="商店") == [False]
    assert by_former(counterparty="旧", amount_from=200) == []


def test_earlier_values_go_with_the_receipt(gcs, tenant, manage):
    correct(make_receipt(gcs, tenant), counterparty="新商店")
    assert FormerDetails.objects.count() == 1

    assert manage("run_sweep").returncode == 0

    assert not FormerDetails.objects.exists()
