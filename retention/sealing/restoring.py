"""After a restore: putting back what the newest seal knows, and recording the fork in the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from uuid import UUID, uuid5

from django.db.models import Q
from django.utils.translation import gettext as _

from retention import corrections, db, proof, store, voiding
from retention.accounts import erasing
from retention.alerts import dead_letters
from retention.audit import keeps, log, seals, shelf, survey
from retention.audit.keeps import Facts
from retention.classifier import Diverged
from retention.holds import placing
from retention.models import (
    FiscalYear,
    HoldPlacement,
    Import,
    Job,
    LegalHold,
    Loss,
    Receipt,
    Scope,
    Seal,
    Tenant,
    TenantStatus,
    User,
)
from retention.outbox import queue
from retention.sealing import people
from retention.storage.errors import StoreError
from retention.tenants import editing, extending, shaping


@dataclass(frozen=True)
class Review:
    seal: Seal  # the newest
    lost: keeps.Lost
    tenant_lost: bool
    entries: int  # that the database has
    fork: proof.Fork | None  # its `entry` is not known yet
    absent_receipts: int  # that the seal names and the database lacks
    accounts: people.People


def reviews(chains: Sequence[UUID | None]) -> list[Review | Diverged]:
    """One for each chain that disagrees with its seals, or whose seal can't be read."""
    store.verified()
    # The system's goes last: what becomes of an officer changes tenants.
    in_order = sorted(survey.disagreements(chains), key=lambda tenant_id: tenant_id is None)
    return [_review_or_error(tenant_id) for tenant_id in in_order]


def unvouched() -> people.People:
    """The withdrawals, when no seal is ahead of the log to say who has come back since."""
    return people.People() if survey.disagreements([None]) else people.compare([])


def _review_or_error(tenant_id: UUID | None) -> Review | Diverged:
    try:
        sealed = shelf.read_all(tenant_id)
    except Diverged as unreadable:
        return unreadable
    last = sealed[-1]
    with db.snapshot():
        lost = keeps.lost(last)
        named = {facts["id"] for facts in last.said.keeps.get("receipts", [])}
        named.update(*(hold["receipts"] for hold in last.said.keeps["holds"]))
        absent = len(named) - Receipt.objects.filter(id__in=named).count()
        fork = _fork(sealed) if lost.history else None
        accounts = people.People() if tenant_id else people.compare(sealed)
        entries = log.head(tenant_id)[0]
        return Review(last, lost, survey.is_lost(tenant_id), entries, fork, absent, accounts)


def _fork(sealed: list[Seal]) -> proof.Fork:
    binding = {said.number for said in proof.binding([seal.said for seal in sealed])}
    standing = [seal for seal in sealed if seal.number in binding]
    first = next(n for n, seal in enumerate(standing) if not keeps.in_log(seal))
    agreed_to = standing[first - 1].sequence if first else 0
    return proof.Fork(0, agreed_to, sealed[-1].sequence, standing[first].number, sealed[-1].number)


def put_back(review: Review) -> proof.Fork | None:
    """Safe to repeat: the tenant's sweep refuses until the seal at the end has been written."""
    tenant_id = review.seal.tenant_id
    store.claimed()
    with db.locked("hold", tenant_id) if tenant_id else erasing.exclusively():
        if tenant_id:
            _terms(_tenant(tenant_id, review), review.lost)
            _withhold(review.lost)
        for sealed in review.lost.holds:
            _hold(sealed, review.seal)
        if review.accounts:
            people.put_back(review.accounts)
        fork = _record(review)
    with db.snapshot():
        said = seals.compose(tenant_id, review.seal, *([fork] if fork else []))
    [written] = seals.write([(tenant_id, said)])
    if isinstance(written, StoreError):
        raise written
    return fork


def follow_up(tenant_id: UUID | None) -> None:
    """Fence and lengthen now. What fails is still owed in the outbox."""
    for job in Job.objects.filter(tenant=tenant_id, attempts__gt=0):
        queue.postpone(job, 0)
    if tenant_id:
        for hold in LegalHold.objects.active().filter(tenant=tenant_id, confirmed_at=None):
            placing.confirm_and_wait(hold)
        extending.extend_and_wait(Tenant.objects.get(id=tenant_id))
    if not survey.disagreements([key for key in survey.every_chain() if _unswept(key)]):
        dead_letters.clear(queue.SEAL, None, before=db.now())


def _unswept(tenant_id: UUID | None) -> bool:
    return tenant_id is None or survey.is_lost(tenant_id)


def _record(review: Review) -> proof.Fork | None:
    seal, lost = review.seal, review.lost
    tenant_id, prefix = seal.tenant_id, "" if seal.tenant_id else "system."
    subject = tenant_id or seal.id
    counts = {"holds": len(lost.holds), "years": len(lost.years), "receipts": len(lost.receipts)}
    basis = {"seal": seal.number, "seal_digest": seal.said.digest, "settings": lost.tenant}
    log.record(tenant_id, f"{prefix}restore.reviewed", subject, None, **basis, **counts)
    if not review.fork:
        return None
    fork = review.fork._replace(entry=log.head(tenant_id)[0] + 1)  # we now hold the chain
    log.record(tenant_id, f"{prefix}log.forked", subject, None, **fork._asdict())
    return fork


def _tenant(tenant_id: UUID, review: Review) -> Tenant:
    """A lost tenant comes back suspended and nameless: a seal holds no typed text."""
    slug = f"restored-{tenant_id.hex[:12]}"
    facts = review.seal.said.keeps["tenant"] | {"status": TenantStatus.SUSPENDED}
    tenant, made = Tenant.objects.get_or_create(
        id=tenant_id, defaults={**facts, "slug": slug, "name": slug}
    )
    settings = {} if made else dict(review.lost.tenant)
    direct = ("year_end_month", "year_end_day", "suspended_by_withdrawal")
    columns = {name: settings.pop(name) for name in direct if name in settings}
    Tenant.objects.filter(id=tenant_id).update(**columns)
    return editing.set_tenant(tenant, **settings)


def _terms(tenant: Tenant, lost: keeps.Lost) -> None:
    for year in lost.years:
        _year(tenant, year)
    for receipt in lost.receipts:
        _receipt(receipt)
    queue.enqueue(queue.EXTEND_TERMS, tenant.id)


def _year(tenant: Tenant, sealed: Facts) -> None:
    """Of what the seal says and what the database says, whichever keeps longer."""
    years = FiscalYear.objects.filter(tenant=tenant)
    here = keeps.overlapping(sealed, list(years))
    years.filter(id__in=[year.id for year in here]).update(settled=False)
    losses = [Loss(sealed["loss"]), *(Loss(year.loss) for year in here)]
    shaping.set_fiscal_year(
        tenant,
        date.fromisoformat(sealed["ends_on"]),
        starts_on=date.fromisoformat(sealed["starts_on"]),
        loss=max(losses, key=keeps.SHORTEST_FIRST.index),
        extension_months=max([sealed["extension_months"], *(y.extension_months for y in here)]),
    )


def _receipt(sealed: Facts) -> None:
    """A correction itself is lost, but its dates count again towards the term and the holds."""
    row = Receipt.objects.select_for_update().get(id=sealed["id"])
    dates = set(map(date.fromisoformat, sealed["dates"]))
    row.former_dates += sorted(dates.difference(row.term_dates))
    until = keeps.day(sealed["keep_until"])
    if longer := until and until > (row.keep_until or date.min):
        row.keep_until = until
    row.save(update_fields=["former_dates", "keep_until"])
    if longer:
        reason = _("Put back from a seal, after a restore.")
        corrections.record_versions([row], "receipt.kept", reason, None, until=until)


def _withhold(lost: keeps.Lost) -> None:
    """All of it now, not through the outbox: nothing may be shown once the review is over."""
    reason = _("Put back from a seal, after a restore.")
    for batch in Import.objects.filter(id__in=lost.withheld_imports):
        Job.objects.filter(kind=queue.VOID_IMPORT, subject_id=batch.id).delete()  # overtaken
        batch.void_reason, batch.withheld = batch.void_reason or reason, True
        batch.save(update_fields=["void_reason", "withheld"])
        _withhold_receipts(Q(batch=batch), batch.void_reason)
        log.record(batch.tenant_id, "import.voided", batch.id, None, withheld=True)
    _withhold_receipts(Q(id__in=lost.withheld_receipts), reason)


def _withhold_receipts(which: Q, reason: str) -> None:
    shown = Receipt.objects.filter(which, withheld=False).not_gone().order_by("id")
    while rows := list(shown.select_for_update()[: voiding.CHUNK]):
        corrections.set_void(rows, reason, None, voided=True, withheld=True, void_reason=reason)


def _hold(sealed: Facts, seal: Seal) -> None:
    if sealed["account_id"] and not User.objects.filter(id=sealed["account_id"]).exists():
        return  # the account went with the restore
    hold_id = UUID(sealed["id"])
    while LegalHold.objects.released().filter(id=hold_id).exists():
        hold_id = uuid5(hold_id, "restored")  # nothing revives a hold that has ended
    reason = _("Put back from seal %(number)d. Its reason was lost with the database.")
    extent = {
        "scope": sealed["scope"],
        "date_from": keeps.day(sealed["date_from"]),
        "date_to": keeps.day(sealed["date_to"]),
    }
    origin = {name: sealed[name] for name in ("account_id", "placed_at")}
    hold, _made = LegalHold.objects.get_or_create(
        id=hold_id,
        tenant_id=seal.tenant_id,
        defaults={"reason": reason % {"number": seal.number}, **origin, **extent},
    )
    row = LegalHold.objects.filter(id=hold_id)
    if hold.released_at:
        row.update(released_at=None, released_by=None, release_reason="")
    if keeps.narrower(hold, sealed):
        row.update(**_widest(hold, sealed))
    db.copy([HoldPlacement(hold=hold, receipt_id=key) for key in keeps.unplaced(hold, sealed)])
    event = "hold.restored" if seal.tenant_id else "account.hold.restored"
    placing.log_extent(row.get(), event, seal=seal.number, sealed_id=sealed["id"])


def _widest(hold: LegalHold, sealed: Facts) -> Facts:
    first, last = keeps.day(sealed["date_from"]), keeps.day(sealed["date_to"])
    if hold.scope == sealed["scope"] == Scope.RANGE:
        first = first and hold.date_from and min(first, hold.date_from)
        last = last and hold.date_to and max(last, hold.date_to)
    elif sealed["scope"] == Scope.RANGE:  # the one widening that a list of receipts allows
        return {"scope": Scope.TENANT}
    return {"scope": sealed["scope"], "date_from": first, "date_to": last}
