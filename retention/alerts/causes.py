"""Each cause of a dead letter and each kind of orphan, in plain words, with what to do."""

from typing import TYPE_CHECKING, NamedTuple

from django.utils.translation import gettext_lazy as _

from retention.models import DRILL_CAUSE, OrphanKind

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

LOCK_NOT_ENFORCED = "lock_not_enforced"
_ACCOUNT_SERVICES = ("firebase", "stripe", "mail")


class Explanation(NamedTuple):
    what: "StrOrPromise"
    to_do: "StrOrPromise"


UNKNOWN = Explanation(
    _("An unexpected error stopped some work"),
    _("Read the error in the console, and its traceback in the logs. Retry once it is fixed."),
)
CAUSES = {
    "store_unavailable": Explanation(
        _("The store did not answer"),
        _("Check the network and the store's status page. Retry once it is back."),
    ),
    "object_changed": Explanation(
        _("An object kept changing while it was being worked on"),
        _("Find what else writes to the store and stop it. Then retry."),
    ),
    "retention_lock_active": Explanation(
        _("An object's lock forbade a change"),
        _("Run reconcile, and resolve the lock mismatch that it finds. Then retry."),
    ),
    "legal_hold_active": Explanation(
        _("A hold on an object forbade a change"),
        _("Find out who set that hold in the store. Retry once they have lifted it."),
    ),
    "object_missing": Explanation(
        _("An object was not in the store"),
        _("Run reconcile, and resolve the missing object that it finds. Then retry."),
    ),
    "stopping": Explanation(
        _("The worker was stopped in the middle of the same work several times"),
        _("Find out why the worker keeps being restarted. Then retry."),
    ),
    "access_denied": Explanation(
        _("The store refused our credentials"),
        _("Run doctor to see what is missing, and renew or grant it. Then retry."),
    ),
    "bucket_missing": Explanation(
        _("The bucket or folder does not exist"),
        _("Check RETENTION_STORAGE, and that the disk is mounted. Then retry."),
    ),
    "marker_missing": Explanation(
        _("The store lacks this installation's marker"),
        _(
            "Check RETENTION_STORAGE, and that the disk is mounted."
            " Nothing is written or destroyed until the marker is back."
        ),
    ),
    "foreign_store": Explanation(
        _("The store belongs to another installation"),
        _(
            "Check RETENTION_STORAGE and DATABASE_URL."
            " Nothing is written or destroyed until they belong together."
        ),
    ),
    "database_restored": Explanation(
        _("The database has been restored or altered, and may have lost holds"),
        _(
            "Run review_restore. It shows what the seals know and the database doesn't, and puts"
            " it back. Until then nothing of that tenant's is destroyed."
        ),
    ),
    "database_conflict": Explanation(
        _("The work kept colliding with another database transaction"),
        _("Look for long transactions or scripts that change the same rows. Then retry."),
    ),
    "database_lost": Explanation(
        _("The connection to the database kept breaking"),
        _("Check the database's health and its limit on connections. Then retry."),
    ),
    "still_referenced": Explanation(
        _("Another table still refers to a row that has to go"),
        _("The error names the table. Remove that reference, then retry."),
    ),
    "already_recorded": Explanation(
        _("A disposal had already been recorded"),
        _("Nothing was recorded twice. Retry, and dismiss this if it comes back."),
    ),
    **{
        f"{service}_unavailable": Explanation(
            _("Firebase, Stripe or the mail server did not answer about a withdrawn account"),
            _("The error names the service. Retry once it is back."),
        )
        for service in _ACCOUNT_SERVICES
    },
    **{
        f"{service}_refused": Explanation(
            _("Firebase, Stripe or the mail server refused a request about a withdrawn account"),
            _("The error names the service. Check its credentials and settings, then retry."),
        )
        for service in _ACCOUNT_SERVICES
    },
    "account_errand_given_up": Explanation(
        _("An erased account's last deletion or mail was given up"),
        _("Finish it in Firebase's or Stripe's own console, then dismiss this."),
    ),
    LOCK_NOT_ENFORCED: Explanation(
        _("The store does not enforce locks"),
        _(
            "Receipts can be deleted before their term ends."
            " Run doctor, make sure that the bucket has object retention, then run the drill again."
        ),
    ),
    DRILL_CAUSE: Explanation(
        _("This is a drill: nothing is wrong"),
        _("Open the link and press the button, to confirm that this channel reaches you."),
    ),
}
ORPHANS: dict[str, Explanation] = {
    OrphanKind.STALE_CHECKPOINT: Explanation(
        _("A sweep stopped making progress"),
        _("Check that the worker is running. The next sweep carries on from the checkpoint."),
    ),
    OrphanKind.ORPHAN_AUDIT_ROW: Explanation(
        _("The audit log tells of a receipt that the database can't account for"),
        _("Find out whether the database was restored or edited by hand, and keep its backups."),
    ),
    OrphanKind.MISSING_OBJECT: Explanation(
        _("A receipt's document is missing from the store"),
        _(
            "Find out who deleted it. Recover it now, while the store's soft delete lasts."
            " If it is gone for good, acknowledge the loss."
        ),
    ),
    OrphanKind.STRAY_OBJECT: Explanation(
        _("The store holds objects that belong to no receipt"),
        _("Import them if they are receipts. Otherwise have reconcile ignore their prefix."),
    ),
    OrphanKind.LOCK_MISMATCH: Explanation(
        _("A document's lock differs from its receipt's term"),
        _("Extend a lock that is too short, or adopt a longer one. Until then it is kept."),
    ),
    OrphanKind.CONTENT_MISMATCH: Explanation(
        _("A document differs from the one that was stored"),
        _("Find out who changed it, and compare it with the original. Until then it is kept."),
    ),
}


def of_letter(cause: str) -> Explanation:
    return CAUSES.get(cause, UNKNOWN)


def of_orphan(kind: str) -> Explanation:
    return ORPHANS[kind]
