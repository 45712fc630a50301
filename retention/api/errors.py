"""Every failure as JSON, with a code that a program can rely on."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext as _
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from pydantic import BaseModel, Field

from retention.classifier import Classifier
from retention.errors import Refused
from retention.storage.errors import StoreError

RETRY_SECONDS = 10
# Spelled out, because Python renames its statuses between versions.
_PLAIN = {
    400: "BAD_REQUEST",
    404: "NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    411: "LENGTH_REQUIRED",
    413: "TOO_LARGE",
}


class Error(BaseModel):
    code: str = Field(description="Stable. The manual lists the codes.")
    message: str = Field(description="For people. Its wording may change.")
    field: str | None = Field(description="The parameter at fault, if one is.")


class Problem(Exception):
    def __init__(
        self, status: int, code: str, message: str, field: str | None = None, *, retry: int = 0
    ) -> None:
        super().__init__(message)
        self.status, self.retry = status, retry
        self.error = Error(code=code, message=message, field=field)

    def response(self) -> JsonResponse:
        response = JsonResponse(self.error.model_dump(), status=self.status)
        if self.retry:
            response["Retry-After"] = self.retry
        if self.status == HTTPStatus.UNAUTHORIZED:
            response["WWW-Authenticate"] = "Bearer"
        return response


def plain(status: int) -> Problem:
    return Problem(status, _PLAIN.get(status, "SERVER_ERROR"), HTTPStatus(status).phrase + ".")


def invalid(field: str | None, message: str) -> Problem:
    # A field that we don't know may be named anything, even what UTF-8 can't carry.
    return Problem(422, "INVALID_FIELD", message, field and field.encode(errors="replace").decode())


def not_found(field: str) -> Problem:
    return Problem(404, "NOT_FOUND", _("There is none that this token can reach."), field)


def bad_cursor() -> Problem:
    return invalid("cursor", _("This list never gave that cursor. Leave it out to start again."))


def store_failed() -> Problem:
    """The cause is in the server's log: it may name the bucket, which is no tenant's business."""
    message = _("The store failed. Send the same request again.")
    return Problem(503, "STORE_UNAVAILABLE", message, retry=RETRY_SECONDS)


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise invalid(field, str(error)) from error


@contextmanager
def conflicting(code: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Problem(409, code, str(error)) from error


def responses(*statuses: int) -> dict[int, type[Error]]:
    """For the OpenAPI document: these, and those that any request can meet."""
    return dict.fromkeys((*statuses, 400, 401, 404, 413, 422, 429, 503), Error)


def _first_fault(error: ValidationError) -> Problem:
    fault = error.errors[0]
    source, *path = fault["loc"]
    names = path[1:] if source == "body" else path[-1:]  # a body's path starts with its argument
    return invalid(str(names[0]) if names else None, fault["msg"].removeprefix("Value error, "))


def _explained(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case ValidationError():
            return _first_fault(error)
        case Refused():
            return Problem(409, "REFUSED", str(error))
        case RequestDataTooBig() | HttpError(__cause__=RequestDataTooBig()):
            return plain(413)
        case HttpError() | MultiPartParserError() | SuspiciousOperation():
            return Problem(400, "BAD_REQUEST", _("The request's body or query can't be parsed."))
        case StoreError():
            Classifier().classify(error)
            return store_failed()
        case OperationalError() | InterfaceError():
            Classifier().classify(error)
            message = _("The database failed. Try again.")
            return Problem(503, "DATABASE_UNAVAILABLE", message, retry=RETRY_SECONDS)
    raise error  # a bug: Django logs it, and the middleware answers


def install(api: NinjaAPI) -> None:
    def handle(_request: HttpRequest, error: Exception) -> JsonResponse:
        return _explained(error).response()

    for kind in (Exception, HttpError, ValidationError):
        api.add_exception_handler(kind, handle)  # type: ignore[arg-type]
