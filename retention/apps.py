from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db import connections
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


def make_triggers_unconditional(using: str, **_kwargs: Any) -> None:
    """django-pgtrigger lets any session switch a trigger off with one SET. Ours are for good."""
    with connections[using].cursor() as cursor:
        cursor.execute(
            "CREATE OR REPLACE FUNCTION public._pgtrigger_should_ignore(trigger_name name)"
            " RETURNS boolean LANGUAGE sql AS 'SELECT false'"
        )


def confine_the_app_role(**_kwargs: Any) -> None:
    from retention import grants

    if settings.RETENTION_APP_ROLE:
        grants.confine(settings.RETENTION_APP_ROLE, settings.RETENTION_APP_PASSWORD)


class RetentionConfig(AppConfig):
    name = "retention"
    verbose_name = _("Retention")

    def ready(self) -> None:
        post_migrate.connect(make_triggers_unconditional, sender=self)
        post_migrate.connect(confine_the_app_role, sender=self)
