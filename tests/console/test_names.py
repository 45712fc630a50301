"""What things are called on a page."""

from datetime import UTC, datetime

import pytest

from retention.accounts import tokens
from retention.admin.display import list_url, url_of
from retention.models import Import, SweepRun, User
from tests.console.support import operator, signed_in
from tests.factories import make_receipts, make_tenant

pytestmark = pytest.mark.usefixtures("db")
MIDNIGHT = datetime(2024, 3, 31, 15, tzinfo=UTC)


def page(record, language="en"):
    return signed_in(operator()).get(url_of(record), headers={"Accept-Language": language}).text


def test_an_import_is_named_for_when_it_started():
    batch = Import.objects.create(tenant=make_tenant(), started_at=MIDNIGHT)
    assert "Import of 2024-04-01 00:00 JST" in page(batch)
    assert "2024-04-01 00:00 JST の取込" in page(batch, "ja")


def test_a_sweep_run_is_named_for_its_tenant_and_when_it_started():
    run = SweepRun.objects.create(tenant=make_tenant(), trigger="daily_sweep", started_at=MIDNIGHT)
    assert f"{run.tenant} · 2024-04-01 00:00 JST" in page(run)


def test_the_button_that_voids_is_a_verb_in_japanese(gcs):
    [receipt] = make_receipts(gcs, make_tenant(), 1)
    client, japanese = signed_in(operator()), {"Accept-Language": "ja"}
    buttons = client.get(url_of(receipt), headers=japanese).context["actions_list"]
    assert [str(each["title"]) for each in buttons if "/void/" in each["path"]] == ["無効にする"]


def test_a_tokens_actor_is_not_listed_as_a_user_but_links_to_it_still_open():
    user, (token, _secret) = operator(), tokens.make("Billing", None)
    client = signed_in(user)
    assert list(client.get(list_url(User)).context["cl"].result_list) == [user]
    assert client.get(url_of(token.actor)).status_code == 200
