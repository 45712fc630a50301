from datetime import UTC, datetime

import pytest
from django.template import Context, Template
from django.utils import translation

from retention.accounts import invitations
from retention.audit import log
from retention.models import AuditEntry
from tests.access.support import mails
from tests.console.support import make_user, operator, signed_in
from tests.factories import make_tenant


def shown(url, language="en"):
    return signed_in(operator()).get(url, headers={"Accept-Language": language}).text


@pytest.mark.parametrize("language", ["ja", "en"])
def test_times_are_in_jst(language):
    with translation.override(language):
        text = Template("{{ at }}").render(Context({"at": datetime(2024, 3, 31, 15, tzinfo=UTC)}))

    assert text == "2024-04-01 00:00 JST"


def test_unfolds_own_strings_are_in_japanese(db):
    make_tenant()

    assert "キーワードを入力" in shown("/admin/retention/tenant/", "ja")


def test_a_mail_is_in_its_readers_language(db, settings, tmp_path):
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = str(tmp_path)
    user = make_user(language="ja", is_operator=True)

    invitations.send_password_link(user.email)

    assert "パスワードの再設定が依頼されました" in mails(user.email)[0]


def test_only_a_filtered_list_offers_to_show_all(db):
    make_tenant()

    assert "Show all" not in shown("/admin/retention/tenant/")
    assert "Show all" in shown("/admin/retention/tenant/?q=nobody")


def test_an_empty_list_says_whether_a_search_emptied_it(db):
    assert "Nothing has been recorded here yet." in shown("/admin/retention/tenant/")
    assert "Nothing matches this search." in shown("/admin/retention/tenant/?q=nobody")


def test_an_audit_entrys_details_read_in_japanese_and_jst(db):
    tenant = make_tenant()
    log.record(tenant.id, "receipt.kept", tenant.id, None, expires_at="2034-03-31T15:00:00.000000Z")
    entry = AuditEntry.objects.get(event="receipt.kept")

    page = shown(f"/admin/retention/auditentry/{entry.pk}/change/", "ja")

    assert "<dt>保持ロック期限</dt><dd>2034-04-01 00:00 JST</dd>" in page
