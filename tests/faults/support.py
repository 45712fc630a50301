"""What the fault tests share: their size, the real import, and the end state that they compare."""

import os
from collections import Counter
from io import StringIO

from django.core.management import call_command
from django.db import connection, connections

from retention.models import FINAL, DeletionEvent, Tenant
from retention.sealing import verifying
from tests.sweep.support import wait_until

LONG = bool(os.environ.get("LONG_FAULTS"))
SEED = int(os.environ.get("FAULTS_SEED", "1"))


def command(*arguments):
    call_command(*arguments, stdout=StringIO(), stderr=StringIO())


def write_index(folder, rows):
    """Rows are (reference, transaction date, received date), and each gets a file."""
    lines = ["reference,date,received,file"]
    for reference, dated, received in rows:
        (folder / f"{reference}.pdf").write_text(f"%PDF {reference}")
        lines.append(f"{reference},{dated or ''},{received or ''},{reference}.pdf")
    (folder / "index.csv").write_text("\n".join(lines))
    return folder / "index.csv"


def empty_database(emptying_sql):
    connections.close_all()
    with connection.cursor() as cursor:
        cursor.execute(emptying_sql)
    connection.close()


def audit_problems():
    chains = [None, *Tenant.objects.values_list("id", flat=True)]
    return [problem for chain in verifying.verify(chains) for problem in chain.problems]


def final_events():
    """How many each object has."""
    return Counter(DeletionEvent.objects.filter(FINAL).values_list("object_name", flat=True))


def wait_for_the_dead():
    """Postgres takes a moment to notice that a client has gone."""
    wait_until("SELECT NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory')")
