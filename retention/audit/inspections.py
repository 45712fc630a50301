"""What an inspector opens goes into the log of the tenant under inspection."""

from django.db.models import Model

from retention.access import Access
from retention.audit import log
from retention.models import Tenant, User


def opened_list(access: Access, actor: User, model: type[Model]) -> None:
    for tenant_id in access.inspecting:
        log.record(tenant_id, "inspection.listed", tenant_id, actor, table=model._meta.db_table)


def opened_record(access: Access, actor: User, record: Model) -> None:
    tenant_id = record.pk if isinstance(record, Tenant) else getattr(record, "tenant_id", None)
    if tenant_id in access.inspecting:
        log.record(tenant_id, "inspection.opened", record.pk, actor, table=record._meta.db_table)
