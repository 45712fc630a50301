"""The tables. Whatever rule Postgres can hold is a constraint or a trigger here."""

from retention.models.alerts import (
    DRILL_CAUSE,
    Alert,
    AlertDelivery,
    AlertKind,
    Channel,
    DeliveryStatus,
    Drill,
)
from retention.models.base import Clock
from retention.models.costs import MonthlyCost
from retention.models.evidence import FINAL, AuditEntry, DeleteStatus, DeletionEvent, Reason
from retention.models.holds import HoldPlacement, LegalHold, Scope
from retention.models.incidents import (
    DeadLetter,
    DeadLetterHit,
    ErrorClass,
    LetterStatus,
    Orphan,
    OrphanKind,
    OrphanStatus,
)
from retention.models.outlooks import Outlook
from retention.models.packs import Pack
from retention.models.receipts import (
    OWN_PREFIX,
    Algorithm,
    DisposalApproval,
    Import,
    PendingUpload,
    Receipt,
    ReceiptVersion,
)
from retention.models.reconciliations import IgnoredPrefix, Reconciliation
from retention.models.seals import Seal
from retention.models.searching import FormerDetails
from retention.models.staging import Stage, StagedImport
from retention.models.sweeps import NIL, SweepCheckpoint, SweepRun, SweepStatus, SweepTrigger
from retention.models.system import Installation, Job, ScheduleMark
from retention.models.tenants import FiscalYear, Loss, Tenant, TenantKind, TenantStatus
from retention.models.tokens import ApiToken
from retention.models.users import Membership, Role, User
from retention.models.withdrawals import Erasure, ReturnLink, UserSession

__all__ = [
    "DRILL_CAUSE",
    "FINAL",
    "NIL",
    "OWN_PREFIX",
    "Alert",
    "AlertDelivery",
    "AlertKind",
    "Algorithm",
    "ApiToken",
    "AuditEntry",
    "Channel",
    "Clock",
    "DeadLetter",
    "DeadLetterHit",
    "DeleteStatus",
    "DeletionEvent",
    "DeliveryStatus",
    "DisposalApproval",
    "Drill",
    "Erasure",
    "ErrorClass",
    "FiscalYear",
    "FormerDetails",
    "HoldPlacement",
    "IgnoredPrefix",
    "Import",
    "Installation",
    "Job",
    "LegalHold",
    "LetterStatus",
    "Loss",
    "Membership",
    "MonthlyCost",
    "Orphan",
    "OrphanKind",
    "OrphanStatus",
    "Outlook",
    "Pack",
    "PendingUpload",
    "Reason",
    "Receipt",
    "ReceiptVersion",
    "Reconciliation",
    "ReturnLink",
    "Role",
    "ScheduleMark",
    "Scope",
    "Seal",
    "Stage",
    "StagedImport",
    "SweepCheckpoint",
    "SweepRun",
    "SweepStatus",
    "SweepTrigger",
    "Tenant",
    "TenantKind",
    "TenantStatus",
    "User",
    "UserSession",
]
