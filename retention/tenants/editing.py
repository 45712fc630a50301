"""Adding and changing tenants."""

import re
from contextlib import suppress
from datetime import date

from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from retention import db, text
from retention.audit import log
from retention.errors import Refused
from retention.models import FiscalYear, Tenant, TenantKind, TenantStatus, User
from retention.models.tenants import TermYears
from retention.outbox import queue
from retention.tenants import settling, shaping, years
from retention.terms import CALENDAR_YEAR, YearEnd

LONGEST_NAME = 200
_A_LEAP_YEAR = 2000


def parse_year_end(typed: str) -> YearEnd:
    if match := re.fullmatch(r"(\d\d?)-(\d\d?)", typed):
        with suppress(ValueError):
            day = date(_A_LEAP_YEAR, int(match[1]), int(match[2]))
            return YearEnd.of(day.month, day.day)
    raise Refused(
        _("%(text)r is not a year end. Give a month and a day, such as 03-31.") % {"text": typed}
    )


def add_tenant(
    slug: str,
    name: str,
    year_end: YearEnd | None,
    *,
    kind: TenantKind = TenantKind.COMPANY,
    term_years: TermYears = TermYears.TEN,
    actor: User | None = None,
) -> Tenant:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", slug):
        raise Refused(
            _("A slug is 1 to 63 lower-case letters, digits and hyphens, with no hyphen first.")
        )
    tenant = Tenant(slug=slug, name=_name(name), kind=kind, term_years=term_years)
    tenant.year_end_month, tenant.year_end_day = _year_end(tenant, year_end)
    with transaction.atomic():
        try:
            tenant.save()
        except IntegrityError as error:
            if getattr(error.__cause__, "sqlstate", None) != "23505":
                raise
            raise Refused(_("There is already a tenant %(slug)s.") % {"slug": slug}) from error
        log.record(tenant.id, "tenant.added", tenant.id, actor, **_facts(tenant))
    return tenant


def set_tenant(
    tenant: Tenant,
    *,
    name: str | None = None,
    year_end: YearEnd | None = None,
    year_end_from: date | None = None,
    term_years: TermYears | None = None,
    status: TenantStatus | None = None,
    requires_approval: bool | None = None,
    actor: User | None = None,
) -> Tenant:
    """Returns the tenant as changed. What is None stays as it is."""
    if (year_end is None) != (year_end_from is None):
        raise Refused(_("A new year end and the day that it applies from go together."))
    with db.locked("hold", tenant.id):
        old, new = Tenant.objects.get(id=tenant.id), Tenant.objects.get(id=tenant.id)
        if term_years and term_years < old.term_years:
            raise Refused(_("A term can only be lengthened, because its locks can't be shortened."))
        new.name = old.name if name is None else _name(name)
        new.term_years, new.status = term_years or old.term_years, status or old.status
        if requires_approval is not None:
            new.requires_approval = requires_approval
        if year_end_from:
            new.year_end_month, new.year_end_day = moved = _year_end(new, year_end)
            shaping.move_year_end(old, moved, year_end_from, actor)
        new.save()
        settling.settle(new, actor)
        if _frees_disposal(old, new):
            after_grace = db.now() + years.grace()
            FiscalYear.objects.filter(tenant=new, due_at__lt=after_grace).update(due_at=after_grace)
        changes = {key: value for key, value in _facts(new).items() if value != _facts(old)[key]}
        if new.name != old.name:
            changes["renamed"] = True
        if year_end_from:
            changes["year_end_from"] = year_end_from
        if changes:
            log.record(new.id, "tenant.changed", new.id, actor, **changes)
        if changes.keys() & {"status", "requires_approval"}:
            queue.enqueue(queue.SEAL, new.id)  # or a restore would undo it unseen
    return new


def _name(typed: str) -> str:
    return text.required(typed, _("A tenant needs a name."), LONGEST_NAME)


def _year_end(tenant: Tenant, given: YearEnd | None) -> YearEnd:
    if years.is_sole(tenant):
        if given not in (None, CALENDAR_YEAR):
            raise Refused(_("A sole proprietor's year always ends on 12-31."))
        return CALENDAR_YEAR
    if given is None:
        raise Refused(_("A company needs a year end, such as 03-31."))
    return YearEnd.of(*given)


def _frees_disposal(old: Tenant, new: Tenant) -> bool:
    resumed = old.status == TenantStatus.SUSPENDED != new.status
    return resumed or (old.requires_approval and not new.requires_approval)


def _facts(tenant: Tenant) -> dict[str, object]:
    return {
        "kind": tenant.kind,
        "year_end": str(years.year_end(tenant)),
        "term_years": tenant.term_years,
        "status": tenant.status,
        "requires_approval": tenant.requires_approval,
    }
