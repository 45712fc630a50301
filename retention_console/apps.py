from django.contrib import admin
from django_q.apps import DjangoQConfig


class QueueWithoutAdmin(DjangoQConfig):  # type: ignore[misc]
    """django-q2's own pages would let an administrator run any Python function."""

    def ready(self) -> None:
        super().ready()
        admin.site.unregister([m for m in self.get_models() if admin.site.is_registered(m)])
