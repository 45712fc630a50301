"""Lets a withdrawn user give their proof. `AccountAdapter.login` stops short of signing them in."""

from typing import Any

from allauth.mfa.utils import is_mfa_enabled
from django.conf import settings
from django.contrib.auth.backends import ModelBackend


class Backend(ModelBackend):
    def user_can_authenticate(self, user: Any) -> bool:
        """A password with no second factor behind it is no proof."""
        return bool(user.is_active or settings.RETENTION_DEMO or is_mfa_enabled(user))

    def get_user(self, user_id: Any) -> Any:
        user = super().get_user(user_id)
        return user if user and user.is_active else None
