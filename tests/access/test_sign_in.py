import pytest
from allauth.mfa.models import Authenticator
from django.db import connection
from django.test import Client

from retention.models import User
from retention_console import security
from tests.access.support import (
    PASSWORD,
    at,
    code,
    enrol,
    events,
    link_in,
    mails,
    set_password,
    sign_in,
    with_password,
)
from tests.console.support import make_user, officer, signed_in
from tests.factories import make_tenant

pytestmark = pytest.mark.usefixtures("db")


def test_a_password_alone_reaches_only_enrolment():
    client = sign_in(with_password().email).client
    for url in ("/admin/", "/admin/login/", "/admin/retention/user/", "/accounts/password/change/"):
        assert at(client.get(url, follow=True)) == "/accounts/enrol/"


def test_after_enrolling_each_sign_in_needs_a_code_that_works_once():
    user = with_password()
    secret, codes = enrol(user)
    assert codes.client.get("/admin/").status_code == 200
    assert secret not in str(list(Authenticator.objects.values("data")))

    for each in (code(secret, 30), codes.context["unused_codes"][0]):
        for lands_on in ("/admin/", "/accounts/code/"):
            client = sign_in(user.email.upper()).client
            assert client.get("/admin/").status_code == 302
            assert at(client.post("/accounts/code/", follow=True)) == "/accounts/code/"
            assert at(client.post("/accounts/code/", {"code": each}, follow=True)) == lands_on
    assert events(user) == [
        *("signed_in", "second_factor.enrolled", "signed_in", "second_factor.failed"),
        *("recovery_code.used", "signed_in", "second_factor.failed"),
    ]


def test_enrolling_in_one_browser_does_not_let_another_in():
    user = with_password()
    other = sign_in(user.email).client
    enrol(user)
    assert at(other.get("/admin/", follow=True)) == "/accounts/login/"


def test_the_stock_admin_form_signs_nobody_in(client):
    client.post("/admin/login/", {"username": with_password().email, "password": PASSWORD})
    assert "_auth_user_id" not in client.session


def test_five_wrong_passwords_lock_known_and_unknown_addresses_alike():
    user, said = with_password(), []
    for number, email in enumerate((user.email, "nobody@example.com")):
        client = Client(REMOTE_ADDR=f"192.0.2.{number}")
        pages = [
            client.post("/accounts/login/", {"login": email, "password": password})
            for password in [*"abcde", PASSWORD]
        ]
        said.append([page.context["form"].errors for page in pages])
    assert said[0] == said[1]
    assert "Too many" in str(said[0][-1])
    assert events(user) == ["sign_in.failed"] * 5


def test_five_wrong_codes_lock_out_the_right_one():
    user = with_password()
    secret, _codes = enrol(user)
    client = sign_in(user.email).client
    for each in [*"12345", code(secret, 30)]:
        page = client.post("/accounts/code/", {"code": each})
    assert "Too many" in page.text


def test_a_reset_answers_everyone_alike_and_keeps_the_second_factor(client):
    user, outsider = with_password(), make_user()
    enrol(user)
    for email in (user.email, outsider.email, "nobody@example.com"):
        page = client.post("/accounts/password/reset/", {"email": email}, follow=True)
        assert at(page) == "/accounts/password/reset/sent/"
        assert len(mails(email)) == (email == user.email)
    link = link_in(mails(user.email)[0])
    assert not set_password(link, "password")
    assert set_password(link, "another long phrase")
    assert not set_password(link)
    assert at(sign_in(user.email, "another long phrase")) == "/accounts/code/"

    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - {"users", "django_session"}:
            cursor.execute(f'SELECT t::text FROM "{table}" t')
            rows = str(cursor.fetchall())
            assert user.email not in rows, table
            assert "127.0.0.1" not in rows, table


def test_an_older_session_gives_the_password_again_to_enrol_or_see_codes():
    client = signed_in(with_password())
    assert at(client.get("/accounts/enrol/", follow=True)) == "/accounts/confirm/"
    fields = {"password": PASSWORD, "next": "/accounts/enrol/"}
    secret = client.post("/accounts/confirm/", fields, follow=True).context["form"].secret
    client.post("/accounts/enrol/", {"code": code(secret)})
    later = signed_in(User.objects.get()).get("/accounts/recovery-codes/", follow=True)
    assert at(later) == "/accounts/confirm/"


def test_changing_the_password_is_logged():
    user = with_password()
    fields = {"oldpassword": PASSWORD, "password1": "a newer phrase", "password2": "a newer phrase"}
    signed_in(user).post("/accounts/password/change/", fields)
    assert User.objects.get().check_password("a newer phrase")
    assert events(user) == ["password.set"]


def test_a_changed_secret_key_is_explained(settings):
    user = with_password()
    secret, _codes = enrol(user)
    settings.SECRET_KEY = "another"
    page = sign_in(user.email).client.post("/accounts/code/", {"code": code(secret, 30)})
    assert "secret key has changed" in page.text


def test_a_user_with_no_role_is_told_so():
    page = signed_in(make_user()).get("/admin/")
    assert (page.status_code, "this account has no role" in page.text) == (403, True)


def test_the_switch_saves_the_language():
    user = officer(make_tenant())
    signed_in(user).post("/i18n/setlang/", {"language": "en"})
    assert User.objects.get().language == "en"


def test_a_form_without_its_token_gets_our_page():
    page = Client(enforce_csrf_checks=True).post("/accounts/login/")
    assert (page.status_code, "That form has expired" in page.text) == (403, True)
    assert "default-src 'self'" in page["Content-Security-Policy"]


def test_production_settings_pass_the_deployment_checks(manage):
    env = {"RETENTION_BASE_URL": "https://console.example.com"}
    result = manage("check", "--deploy", "--fail-level", "WARNING", env=env)
    assert result.returncode == 0, result.stderr


def test_behind_a_proxy_only_https_is_served(settings, client):
    for name, value in security.HTTPS.items():
        setattr(settings, name, value)
    assert client.get("/accounts/login/").url == "https://testserver/accounts/login/"
    page = client.get("/accounts/login/", headers={"X-Forwarded-Proto": "https"})
    assert page.cookies["csrftoken"]["secure"]
