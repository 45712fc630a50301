"""How Firebase, Stripe and the mail server fail.

Their own words quote addresses and ids. So no exception of theirs is passed on, or chained: a
failure tells only a type and a status code.
"""

from http import HTTPStatus

from retention.classifier import PERMANENT, TRANSIENT, Verdict

TIMEOUT_SECONDS = 10


class Failure(Exception):
    """It brings its own verdict, which the classifier takes as it is."""

    def __init__(self, service: str, what: str, *, passing: bool) -> None:
        super().__init__(f"{service} failed: {what}.")
        cause = f"{service.lower()}_{'unavailable' if passing else 'refused'}"
        self.verdict = Verdict(TRANSIENT if passing else PERMANENT, cause, str(self))


class Hopeless(Failure):
    """Trying again won't help this one person, and says nothing about the others."""


def http_failure(service: str, error: Exception, status: int | None) -> Failure:
    passing = not status or status in (408, 409, 429) or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    what = type(error).__name__ + (f", HTTP {status}" if status else "")
    return Failure(service, what, passing=passing)


def unconfigured(service: str, setting: str) -> Failure:
    return Failure(service, f"{setting} is not set for this process", passing=False)
