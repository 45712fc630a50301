"""Prefixes whose objects are someone else's, and so not strays."""

import unicodedata

from django.db.models import Q
from django.utils.translation import gettext as _

from retention import chain, db, store, text
from retention.audit import log
from retention.errors import Refused
from retention.models import IgnoredPrefix, OrphanKind, User
from retention.reconcile import findings
from retention.storage.errors import StoreError
from retention.storage.objects import check_name


def checked(prefix: str) -> str:
    if not prefix:
        raise Refused(_("An empty prefix would ignore the whole store."))
    try:
        check_name(f"{prefix}x")
    except StoreError as error:
        raise Refused(_("No object's name can begin with that prefix.")) from error
    if unicodedata.category(prefix[-1]) == "Cn":
        raise Refused(_("A prefix must end in a valid character."))
    return prefix


def required_note(note: str) -> str:
    return text.required(note, _("Give a note that says why."))


def ignored() -> list[str]:
    return list(IgnoredPrefix.objects.order_by("prefix").values_list("prefix", flat=True))


def ignore(prefix: str, *, actor: User | None, note: str) -> None:
    """For every later run. Closes the strays that lie wholly under it."""
    prefix, note = checked(prefix), required_note(note)
    store.verified()
    with db.locked("prefixes", None):
        if IgnoredPrefix.objects.filter(prefix=prefix).exists():
            raise Refused(_("That prefix is already ignored."))
        row = IgnoredPrefix.objects.create(prefix=prefix, note=note, created_by=actor)
        covered = Q(subject__startswith=prefix, subject__endswith="/")
        strays = covered & Q(kind=OrphanKind.STRAY_OBJECT)
        findings.close(strays, findings.Resolution.IGNORE_PREFIX, actor, note)
        _record("system.prefix_ignored", row, actor, note)


def watch(prefix: str, *, actor: User | None, note: str) -> None:
    """Stop ignoring it."""
    prefix, note = checked(prefix), required_note(note)
    with db.locked("prefixes", None):
        if not (row := IgnoredPrefix.objects.filter(prefix=prefix).first()):
            raise Refused(_("That prefix is not ignored."))
        _record("system.prefix_watched", row, actor, note)
        row.delete()


def _record(event: str, row: IgnoredPrefix, actor: User | None, note: str) -> None:
    digest = chain.digest(row.salt, prefix=row.prefix, note=note)
    log.record(None, event, row.id, actor, digest=digest)
