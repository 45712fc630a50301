"""Only what we use: no sign-up, no change of address, no turning the second factor off."""

from allauth.account import views as account
from allauth.mfa.base import views as second_factor
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.urls import path
from django.views.generic import RedirectView, TemplateView

from retention.accounts.credentials import LINK_PATH
from retention.accounts.letters import RETURN_PATH
from retention_console.signin import views, withdrawal

_to_codes = RedirectView.as_view(pattern_name="mfa_view_recovery_codes")
_link_sent = TemplateView.as_view(template_name="account/return_sent.html")

urlpatterns = [
    path(f"accounts/{route}/", view, name=name)
    for route, view, name in [
        ("login", account.login, "account_login"),
        ("logout", account.logout, "account_logout"),
        ("confirm", account.reauthenticate, "account_reauthenticate"),
        ("password/change", account.password_change, "account_change_password"),
        ("password/reset", views.ResetPassword.as_view(), "account_reset_password"),
        ("password/reset/sent", account.password_reset_done, "account_reset_password_done"),
        ("code", views.GiveCode.as_view(), "mfa_authenticate"),
        ("code/confirm", second_factor.reauthenticate, "mfa_reauthenticate"),
        ("enrol", totp.activate_totp, "mfa_activate_totp"),
        ("enrolled", _to_codes, "mfa_deactivate_totp"),  # where allauth sends a second enrolment
        ("recovery-codes", codes.view_recovery_codes, "mfa_view_recovery_codes"),
        ("recovery-codes/download", codes.download_recovery_codes, "mfa_download_recovery_codes"),
        ("recovery-codes/new", codes.generate_recovery_codes, "mfa_generate_recovery_codes"),
    ]
] + [
    path(f"{LINK_PATH}/<uidb64>/<token>/", views.SetPassword.as_view(), name="set_password"),
    path("accounts/withdraw/", withdrawal.withdraw, name="withdraw"),
    path(f"{RETURN_PATH}/", withdrawal.AskForLink.as_view(), name="return_ask"),
    path(f"{RETURN_PATH}/sent/", _link_sent, name="return_sent"),
    path(f"{RETURN_PATH}/choice/", withdrawal.choose_after_sign_in, name="return_choice"),
    path(f"{RETURN_PATH}/link/<token>/", withdrawal.choose_after_link, name="return_link"),
    path("i18n/setlang/", views.set_language, name="set_language"),
]
