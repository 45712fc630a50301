"""What the outbox does outside the database for withdrawn users.

A job's payload lists its errands, and is the last place that holds an address or an outside id.
Each errand is struck off as soon as it is done or given up.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypedDict
from uuid import UUID

import structlog
from django.db import transaction
from django.db.models import Q

from retention import db, slices
from retention.accounts import billing, firebase, letters, outside
from retention.alerts import dead_letters, mail
from retention.audit import log
from retention.classifier import PERMANENT, RETRIES, Verdict
from retention.models import Erasure, Job, User
from retention.models.withdrawals import erasure_date
from retention.outbox import queue

PATIENCE = timedelta(days=3)
GIVEN_UP = "account_errand_given_up"
JOBS = Q(kind__in=queue.ACCOUNT_ERRANDS)
logger = structlog.get_logger(__name__)


class Errand(TypedDict):
    user: str
    target: str  # an address, a Firebase uid or a Stripe customer id
    language: str


def owe(kind: str, users: Sequence[User], field: str) -> None:
    """One job for all of these users that have a value in the field."""
    if owed := _errands(users, field):
        Job.objects.create(kind=kind, payload={"owed": owed})


def _errands(users: Sequence[User], field: str) -> list[Errand]:
    return [
        Errand(user=str(user.id), target=target, language=user.language)
        for user in users
        if (target := getattr(user, field))
    ]


def is_doomed(uid: str) -> bool:
    """Whether a request to delete this identity is owed, or may be on the wire."""
    jobs = Job.objects.filter(kind=queue.DELETE_IDENTITIES)
    return jobs.filter(payload__owed__contains=[{"target": uid}]).exists()


def _still_withdrawn(job: Job) -> User | None:
    """Locked, so that neither a restore nor the tombstone can come in between."""
    users = Erasure.queue.pending().filter(id=UUID(str(job.subject_id)))
    return users.select_for_update(no_key=True).first()


def mail_if_withdrawn(job: Job, name: str, **context: object) -> None:
    with transaction.atomic():
        if not (user := _still_withdrawn(job)) or not user.email:
            return
        try:
            letters.send(user.email, user.language, name, date=erasure_date(user), **context)
        except outside.Hopeless as failure:
            _give_up(job, [user.id], failure)


def acknowledge(job: Job) -> None:
    mail_if_withdrawn(job, "withdrawn")


def delete_identities(job: Job) -> None:
    """The uid leaves the user's row before any request is sent, so a restore never keeps it."""
    if "owed" not in job.payload:
        with transaction.atomic():
            if not (user := _still_withdrawn(job)):
                return
            _save(job, _errands([user], "firebase_uid"))
            User.objects.filter(id=user.id).update(firebase_uid=None)
    _work_through(job, lambda errand: firebase.delete(errand["target"]))


def delete_customers(job: Job) -> None:
    owed = [errand["target"] for errand in job.payload["owed"]]
    # A customer that someone else still pays through goes with the last of them.
    shared = User.objects.filter(stripe_customer_id__in=owed)
    spared = set(shared.values_list("stripe_customer_id", flat=True))
    _save(job, [errand for errand in job.payload["owed"] if errand["target"] not in spared])
    _work_through(job, lambda errand: billing.delete_customer(errand["target"]))


def send_farewells(job: Job) -> None:
    def send(errand: Errand) -> None:
        if not mail.leaves_the_machine():  # a file would keep the address
            raise outside.unconfigured("Mail", "EMAIL_URL")
        letters.send(errand["target"], errand["language"], "erased")

    _work_through(job, send)


def _work_through(job: Job, do: Callable[[Errand], None]) -> None:
    while job.payload["owed"]:
        errand, *rest = job.payload["owed"]
        try:
            do(errand)
        except outside.Failure as failure:
            _after_failure(job, failure)
        else:
            _save(job, rest)
        if job.payload["owed"]:
            slices.give_way()


def _after_failure(job: Job, failure: outside.Failure) -> None:
    logger.warning("errand failed", job=job.kind, error=str(failure))
    owed = job.payload["owed"]
    lost = 1 if isinstance(failure, outside.Hopeless) else len(owed) * _out_of_patience(job)
    if not lost:
        _save(job, [*owed[1:], owed[0]])  # so that one person's trouble holds nobody else up
        raise failure from None
    with transaction.atomic():
        _save(job, owed[lost:])
        _give_up(job, [UUID(errand["user"]) for errand in owed[:lost]], failure)


def _out_of_patience(job: Job) -> bool:
    """Until the tombstone there is no hurry to forget."""
    user = User.objects.filter(id=job.subject_id).first() if job.subject_id else None
    since = user.tombstoned_at if user else job.created_at
    return job.attempts >= RETRIES and since is not None and since + PATIENCE < db.now()


def _give_up(job: Job, user_ids: Sequence[UUID], failure: outside.Failure) -> None:
    """These hits name users, not the job, so the letter stays open until someone dismisses it."""
    verdict = Verdict(PERMANENT, GIVEN_UP, f"{failure} It will not be tried again.")
    dead_letters.record(job.kind, None, dict.fromkeys(user_ids, verdict))
    details = {"work": job.kind}
    log.append(None, [log.Entry("account.errand.given_up", key, details) for key in user_ids])


def _save(job: Job, owed: Sequence[Errand]) -> None:
    job.payload = {"owed": owed}
    Job.objects.filter(id=job.id).update(payload=job.payload)
