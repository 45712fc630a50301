"""Unfold's settings."""

from django.templatetags.static import static
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _

UNFOLD = {
    "SITE_TITLE": _("Retention Console"),
    "SITE_HEADER": _("Retention Console"),
    "SITE_SYMBOL": "lock_clock",
    "SITE_URL": None,
    "SHOW_HISTORY": False,
    "SHOW_VIEW_ON_SITE": False,
    "ACCOUNT": {
        "navigation": [
            {"title": _("Change password"), "link": reverse_lazy("account_change_password")},
            {"title": _("Second factor"), "link": reverse_lazy("mfa_activate_totp")},
            {"title": _("Withdraw my account"), "link": reverse_lazy("withdraw")},
        ]
    },
    "DASHBOARD_CALLBACK": "retention.admin.dashboard.view.fill",
    "SIDEBAR": {"navigation": "retention.admin.site.navigation"},
    "STYLES": [lambda request: static("console/console.css")],
    "COLORS": {
        "primary": {
            str(shade): f"oklch({lightness}% {chroma} 258)"
            for shade, lightness, chroma in [
                (50, 97, 0.014),
                (100, 93, 0.03),
                (200, 88, 0.055),
                (300, 80, 0.09),
                (400, 70, 0.13),
                (500, 60, 0.16),
                (600, 50, 0.16),
                (700, 44, 0.15),
                (800, 38, 0.12),
                (900, 32, 0.1),
                (950, 25, 0.07),
            ]
        }
    },
}
