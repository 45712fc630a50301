"""Who is calling, and the rows that they may reach."""

from dataclasses import dataclass
from typing import Annotated, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Path
from ninja.security import HttpBearer

from retention.access import Access
from retention.accounts import tokens
from retention.api import errors
from retention.models import ApiToken, Tenant, User

REQUESTS_PER_MINUTE = 30_000

M = TypeVar("M", bound=Model)
Slug = Annotated[str, Path(pattern="^[a-z0-9][a-z0-9-]*$", description="The tenant's slug.")]


class Request(HttpRequest):
    auth: ApiToken


class Bearer(HttpBearer):
    def __call__(self, request: HttpRequest) -> ApiToken:
        token: ApiToken | None = super().__call__(request)
        if token is None:
            message = _("Send a working token, as Authorization: Bearer TOKEN.")
            raise errors.Problem(401, "UNAUTHORIZED", message)
        if token.last_used_at and token.uses_that_minute > REQUESTS_PER_MINUTE:
            message = _("A token can make %(limit)d requests a minute.")
            message %= {"limit": REQUESTS_PER_MINUTE}
            raise errors.Problem(429, "RATE_LIMITED", message, retry=60 - token.last_used_at.second)
        return token

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken | None:
        return tokens.use(token)


@dataclass(frozen=True)
class Caller:
    """A token at work in one tenant."""

    access: Access
    tenant: Tenant
    actor: User

    def rows(self, model: type[M]) -> QuerySet[M]:
        return self.access.visible(model).filter(tenant=self.tenant)


def caller(request: Request, slug: str, permission: str | None = None) -> Caller:
    access = tokens.access_of(request.auth)
    if permission:
        access = access.permitting(permission)
    if tenant := access.visible(Tenant).filter(slug=slug).first():
        return Caller(access, tenant, request.auth.actor)
    raise errors.not_found("tenant")
