"""The search that an inspection asks for, shared by everything that lists receipts.

It narrows the rows that it is given, so the caller's scope holds.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, cast
from uuid import UUID

from django.db.models import BooleanField, Case, Exists, OuterRef, Q, QuerySet, TextChoices, When
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from retention import db
from retention.access import Span, dated_within
from retention.errors import Refused
from retention.models import (
    FINAL,
    Clock,
    DeletionEvent,
    FiscalYear,
    FormerDetails,
    HoldPlacement,
    LegalHold,
    Receipt,
    Scope,
    Tenant,
)
from retention.models.queries import ReceiptQuerySet
from retention.models.receipts import NEWEST_FIRST

# Up to here, naming the corrected receipts gives Postgres a better plan than a subquery does.
_MOST_NAMED = 500


class DateOf(TextChoices):
    TRANSACTION = "transaction", gettext_lazy("Transaction date")
    RECEIVED = "received", gettext_lazy("Received date")
    EITHER = "either", gettext_lazy("Either date")


class State(TextChoices):
    HELD = "held", gettext_lazy("Under a hold")
    DUE = "due", gettext_lazy("Due, and under no hold")
    DUE_HELD = "due_held", gettext_lazy("Due, but under a hold")
    VOID = "void", gettext_lazy("Void")
    NOT_VOID = "not_void", gettext_lazy("Not void")


@dataclass(frozen=True)
class Criteria:
    """All that are given must hold. Ranges include both ends, and may lack either."""

    tenant: Tenant | None = None
    fiscal_year: FiscalYear | None = None
    reference: str = ""
    batch: UUID | None = None
    state: str = ""
    date_from: date | None = None
    date_to: date | None = None
    date_of: str = DateOf.TRANSACTION
    amount_from: Decimal | None = None
    amount_to: Decimal | None = None
    counterparty: str = ""
    document_type: str = ""
    blank_date: bool = False
    blank_amount: bool = False
    blank_counterparty: bool = False

    def __post_init__(self) -> None:
        if self.date_from and self.date_to and self.date_from > self.date_to:
            raise Refused(_("The range of dates ends before it starts."))
        low, high = self.amount_from, self.amount_to
        if low is not None and high is not None and low > high:
            raise Refused(_("The range of amounts ends before it starts."))
        if self.fiscal_year and self.tenant and self.fiscal_year.tenant_id != self.tenant.id:
            raise Refused(_("That fiscal year is another tenant's."))

    @property
    def tenant_id(self) -> UUID | None:
        if self.fiscal_year:
            return self.fiscal_year.tenant_id
        return self.tenant.id if self.tenant else None


def search(within: QuerySet[Receipt], criteria: Criteria) -> QuerySet[Receipt]:
    """Newest first. `found_by_former` marks a receipt that only an earlier version matches."""
    rows = _in_state(cast(ReceiptQuerySet, within).shown(), criteria)
    rows = rows.filter(_identity(criteria, "id"), _given(batch=criteria.batch))
    if criteria.reference:
        rows = rows.filter(Q(withheld=False) | _with_id(criteria.reference, "id"))
    if year := criteria.fiscal_year:
        span = year.starts_on, year.ends_on
        undated = Q(transaction_date=None, assumed_received_on__range=span)
        rows = rows.filter(dated_within(span) | undated)
    if details := _details(criteria):
        former = Case(When(details, then=False), default=True, output_field=BooleanField())
        # That a withheld receipt matched would give its details away.
        rows = rows.filter(details | _formerly(details, criteria), withheld=False)
        rows = rows.annotate(found_by_former=former)
    return rows.order_by(*NEWEST_FIRST)


def evidence(within: QuerySet[DeletionEvent], criteria: Criteria) -> QuerySet[DeletionEvent]:
    """The final events of the receipts that had the reference which was asked for."""
    if not criteria.reference:
        return within.none()
    return within.filter(FINAL, _identity(criteria, "receipt_id")).order_by("-occurred_at")


def named(reference_or_id: str, id_column: str) -> Q:
    """A withheld receipt answers only to its id, until its final event shows its reference."""
    # References are indexed by tenant. Listing the tenants lets a search of all use that index.
    tenants = list(Tenant.objects.values_list("id", flat=True))
    withheld = Receipt.objects.filter(withheld=True, id=OuterRef(id_column)).not_gone()
    by_reference = Q(reference=reference_or_id, tenant__in=tenants) & ~Q(Exists(withheld))
    return by_reference | _with_id(reference_or_id, id_column)


def _with_id(typed: str, id_column: str) -> Q:
    with suppress(ValueError):
        return Q(**{id_column: UUID(typed)})
    return Q()


def _identity(criteria: Criteria, id_column: str) -> Q:
    condition = _given(tenant_id=criteria.tenant_id)
    return condition & named(criteria.reference, id_column) if criteria.reference else condition


def _in_state(rows: ReceiptQuerySet, criteria: Criteria) -> ReceiptQuerySet:
    if not criteria.state:
        return rows
    state = State(criteria.state)
    if state in (State.VOID, State.NOT_VOID):
        return rows.filter(voided=state == State.VOID)
    if state == State.HELD:
        return rows.filter(_perhaps_held(criteria)).held()
    due = rows.filter(tenant__in=_perhaps_with_due(criteria)).due(criteria.tenant_id)
    return due.filter(_perhaps_held(criteria)).held() if state == State.DUE_HELD else due.unheld()


def _perhaps_with_due(criteria: Criteria) -> list[UUID]:
    """The tenants that are worth reading. Named, they also let Postgres use the index on locks."""
    years = FiscalYear.objects.filter(_given(tenant_id=criteria.tenant_id), due_at__lte=Clock())
    if criteria.state == State.DUE:
        whole = LegalHold.objects.active().filter(scope=Scope.TENANT)
        years = years.exclude(tenant__in=whole.values("tenant"))
    return list(years.values_list("tenant", flat=True).distinct())


def _perhaps_held(criteria: Criteria) -> Q:
    return perhaps_covered(LegalHold.objects.active().filter(_given(tenant_id=criteria.tenant_id)))


def perhaps_covered(holds: QuerySet[LegalHold]) -> Q:
    """A quick test that all they cover passes, to spare the exact rule most of the rows."""
    perhaps = Q(id__in=HoldPlacement.objects.filter(hold__in=holds).values("receipt_id"))
    for hold in holds.filter(scope__in=[Scope.TENANT, Scope.RANGE]):
        perhaps |= Q(tenant=hold.tenant_id) & (
            perhaps_within((hold.date_from, hold.date_to)) if hold.scope == Scope.RANGE else Q()
        )
    return perhaps


def perhaps_within(span: Span) -> Q:
    return dated_within(span) | Q(transaction_date=None) | ~Q(former_dates=[])


def _given(**tests: Any) -> Q:
    return Q(**{name: value for name, value in tests.items() if value is not None})


def _details(criteria: Criteria) -> Q:
    """What one version of a receipt has to match as a whole."""
    return _dates(criteria) & _given(
        amount__gte=criteria.amount_from,
        amount__lte=criteria.amount_to,
        counterparty_key__contains=_key(criteria.counterparty) if criteria.counterparty else None,
        document_type__icontains=criteria.document_type or None,
        transaction_date__isnull=criteria.blank_date or None,
        amount__isnull=criteria.blank_amount or None,
        counterparty_key__isnull=criteria.blank_counterparty or None,
    )


def _dates(criteria: Criteria) -> Q:
    start, end = criteria.date_from, criteria.date_to
    transaction = _given(transaction_date__gte=start, transaction_date__lte=end)
    received = _given(received_on__gte=start, received_on__lte=end)
    return {
        DateOf.TRANSACTION: transaction,
        DateOf.RECEIVED: received,
        DateOf.EITHER: transaction | received,
    }[DateOf(criteria.date_of)]


def _key(counterparty: str) -> str:
    key: str | None = db.scalar("SELECT search_key(%s)", counterparty)
    if not key:
        raise Refused(
            _("Type part of the counterparty's own name: legal forms and punctuation are ignored.")
        )
    return key


def _formerly(details: Q, criteria: Criteria) -> Q:
    matching = FormerDetails.objects.filter(details, _given(tenant_id=criteria.tenant_id))
    ids = matching.values_list("receipt_id", flat=True)
    few = list(ids[: _MOST_NAMED + 1])
    return Q(id__in=few if len(few) <= _MOST_NAMED else ids)
