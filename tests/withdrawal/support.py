import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from threading import Barrier

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import connection
from django.db.models import F

from retention import tasks
from retention.accounts import erasing, errands, withdrawing
from retention.errors import Refused
from retention.models import AuditEntry, Clock, Job, User
from retention_console import binaries
from tests.console.support import make_user

MARK = "zq7marker"
ADDRESS, UID, CUSTOMER = f"{MARK}@example.com", f"uid-{MARK}", f"cus_{MARK}"


def host_user(services, **fields):
    services.identities.add(UID)
    services.customers.add(CUSTOMER)
    own = {"email": ADDRESS, "firebase_uid": UID, "stripe_customer_id": CUSTOMER, "language": "en"}
    return make_user(**own | fields)


def age(user, **passed):
    User.objects.filter(id=user.id).update(deleted_at=F("deleted_at") - timedelta(**passed))
    user.refresh_from_db()


def due(user):
    withdrawing.withdraw(user)
    age(user, days=30)
    return user


def erase():
    return sum(erasing.erase_due())


def relay(times=1):
    """As if each retry's time had come."""
    for _ in range(times):
        Job.objects.update(run_after=Clock())
        tasks.relay(errands.JOBS)


def deletion_events(user):
    entries = AuditEntry.objects.filter(subject_id=user.id, event__startswith="account.deletion.")
    return [e.event.rpartition(".")[2] for e in entries.filter(tenant=None).order_by("sequence")]


def status(tenant):
    tenant.refresh_from_db()
    return tenant.status


def at_once(*calls):
    """What each returned, or its refusal."""
    start = Barrier(len(calls))

    def run(call):
        start.wait()
        try:
            return call()
        except Refused as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def traces():
    """Where the marker is: in tables of a dump, in decoded sessions, in mail or in the store."""
    database = connection.settings_dict
    where = ["-h", database["HOST"], "-U", database["USER"], database["NAME"]]
    dump = subprocess.check_output([binaries.find() / "pg_dump", *where], text=True)
    found = {part.split()[0] for part in dump.split("\nCOPY public.") if MARK in part.lower()}
    if any(MARK in str(each.get_decoded()).lower() for each in Session.objects.all()):
        found.add("sessions")
    for name, root in {
        "mail": settings.EMAIL_FILE_PATH,
        "store": settings.RETENTION_STORAGE,
    }.items():
        files = [path for path in Path(root).rglob("*") if path.is_file()]
        if any(MARK.encode() in path.read_bytes().lower() for path in files):
            found.add(name)
    return found
