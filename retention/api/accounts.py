"""The host service's users, for the operator's token. No address travels in a URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from django.utils.translation import gettext as _
from ninja import Router, Status
from pydantic import Field

from retention.accounts import firebase, outside, registering, returning, roles, tokens, withdrawing
from retention.api import errors, inputs, outputs
from retention.api.auth import Request
from retention.errors import Refused
from retention.models import Erasure, User
from retention.models.withdrawals import erasure_date, held
from retention.tenants import lookup

router = Router(tags=["Accounts"], by_alias=True)
_CONFLICTS = {
    registering.AddressTaken: "ADDRESS_TAKEN",
    registering.IdentityUnavailable: "IDENTITY_UNAVAILABLE",
    returning.NotWithdrawn: "NOT_WITHDRAWN",
    returning.Postponed: "ERASURE_POSTPONED",
}

Address = Annotated[str, Field(min_length=3, max_length=roles.LONGEST_ADDRESS)]
Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]+$")]
Uid = Annotated[str, Field(max_length=128, pattern=r"^[^\x00-\x1f]+$")]
Url = Annotated[str, Field(max_length=2000, pattern=r"^https?://[!-~]+$")]
Customer = Annotated[str, Field(max_length=255, pattern=r"^cus_[A-Za-z0-9_]+$")]


class UserDetails(inputs.Input):
    """What is left out stays as it is, and null clears."""

    display_name: Name | None = None
    firebase_uid: Uid | None = None
    avatar_url: Url | None = None
    stripe_customer_id: Customer | None = None
    language: Literal["ja", "en"] = "ja"

    def given(self) -> registering.Details:
        return self.model_dump(include=set(UserDetails.model_fields), exclude_unset=True)


class NewUser(UserDetails):
    """A user who can't sign in to the console."""

    email: Address
    member_of: list[str] = Field([], max_length=100, description="Tenants' slugs.")


class Proof(inputs.Input):
    id_token: str = Field(pattern=r"^[!-~]+$", max_length=8192, description="From Firebase.")


class Mailbox(inputs.Input):
    email: Address


class Account(outputs.Output):
    id: UUID
    email: str | None
    display_name: str | None
    firebase_uid: str | None
    avatar_url: str | None
    stripe_customer_id: str | None
    language: str
    deleted_at: datetime | None
    scheduled_hard_delete_at: datetime | None = None
    tombstoned_at: datetime | None
    held: bool = Field(False, description="A legal hold postpones its erasure.")


class AccountConflict(errors.Error, outputs.Output):
    """The dates come with ACCOUNT_DELETED_RECENTLY."""

    deleted_at: datetime | None = None
    scheduled_hard_delete_at: datetime | None = None


_FAILURES = {**errors.responses(403), 409: AccountConflict}
_ACCOUNT = {200: Account, **_FAILURES}
Answer = Account | Status[AccountConflict]


@router.post("/users", response={201: Account, **_ACCOUNT})
def register_user(request: Request, sent: NewUser) -> Status[Account]:
    """Sent again with the same address and Firebase uid, it answers 200 and changes nothing."""
    actor = _operator(request)
    with errors.blaming("email"):
        email = roles.address(sent.email)
    with errors.blaming("memberOf"):
        tenants = [lookup.by_slug(slug) for slug in sent.member_of]
    with _explained():
        user, new = registering.register(email, sent.given(), tenants, actor)
    return Status(201 if new else 200, _shown(user))


@router.get("/users/{uuid:user}", response=_ACCOUNT)
def read_user(request: Request, user: UUID) -> Account:
    _operator(request)
    return _shown(_find(user))


@router.patch("/users/{uuid:user}", response=_ACCOUNT)
def change_user(request: Request, user: UUID, sent: UserDetails) -> Answer:
    actor, found = _operator(request), _find(user)
    if found.deleted_at and not found.tombstoned_at:
        return _deleted_recently(found)
    with _explained():
        registering.change(found, sent.given(), actor)
    return _shown(found)


@router.post("/users/{uuid:user}/withdraw", response=_ACCOUNT)
def withdraw_user(request: Request, user: UUID) -> Account:
    """Have them sign in again first. Repeating it doesn't move the date."""
    actor, found = _operator(request), _find(user)
    with errors.conflicting("LAST_OPERATOR"):
        withdrawing.withdraw(found, actor)
    return _shown(found)


@router.post("/users/sign-in", response=_ACCOUNT)
def sign_in_user(request: Request, sent: Proof) -> Answer:
    """Whose token this is. On ACCOUNT_DELETED_RECENTLY, offer to restore or to start anew."""
    user, _uid = _proved(request, sent)
    return _shown(user) if user.is_active else _deleted_recently(user)


@router.post("/users/restore", response=_ACCOUNT)
def restore_user(request: Request, sent: Proof) -> Account:
    """Keeps the id and the memberships, and binds the token's uid."""
    with _explained():
        return _shown(returning.restore(*_proved(request, sent)))


@router.post("/users/start-anew", response={201: Account, **_FAILURES})
def start_anew(request: Request, sent: Proof) -> Status[Account]:
    """Erases the withdrawn account at once, for good, and makes a new one."""
    with _explained():
        return Status(201, _shown(returning.start_anew(*_proved(request, sent))))


@router.post("/users/return-link", response={202: None, **errors.responses(403)})
def mail_return_link(request: Request, sent: Mailbox) -> Status[None]:
    """Mails a withdrawn user a link to the same choice. It answers alike for every address."""
    _operator(request)
    with errors.blaming("email"):
        returning.request_link(sent.email)
    return Status(202, None)


def _operator(request: Request) -> User:
    if not tokens.access_of(request.auth).permitting("withdraw_user"):
        raise errors.Problem(403, "FORBIDDEN", _("Accounts need the operator's token."))
    return request.auth.actor


def _find(user_id: UUID) -> User:
    if user := User.objects.filter(id=user_id, acts_for_token=None).first():
        return user
    raise errors.not_found("user")


def _proved(request: Request, sent: Proof) -> tuple[User, str]:
    _operator(request)
    if not firebase.configured():
        message = _("Set RETENTION_FIREBASE_PROJECT on the server, or ask for a mailed link.")
        raise errors.Problem(409, "FIREBASE_OFF", message)
    with _explained():
        user, uid = returning.behind_id_token(sent.id_token)
    if not user:
        raise errors.not_found("idToken")
    return user, uid


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except firebase.BadToken as refusal:
        raise errors.Problem(403, "INVALID_PROOF", str(refusal), "idToken") from None
    except outside.Failure as failure:
        wait = errors.RETRY_SECONDS
        raise errors.Problem(503, "SERVICE_UNAVAILABLE", str(failure), retry=wait) from None
    except Refused as refusal:
        raise errors.Problem(409, _CONFLICTS.get(type(refusal), "REFUSED"), str(refusal)) from None


def _shown(user: User) -> Account:
    shown = Account.model_validate(user)
    shown.scheduled_hard_delete_at = erasure_date(user)
    shown.held = Erasure.queue.filter(held(), id=user.id).exists()
    return shown


def _deleted_recently(user: User) -> Status[AccountConflict]:
    conflict = AccountConflict(
        code="ACCOUNT_DELETED_RECENTLY",
        message=_("This account is withdrawn. It can be restored, or erased to start anew."),
        field=None,
        deleted_at=user.deleted_at,
        scheduled_hard_delete_at=erasure_date(user),
    )
    return Status(409, conflict)
