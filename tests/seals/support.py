"""What the database's owner can do, and what a restore does."""

import subprocess

from django.db import connection, connections

from retention import chain
from retention.audit import survey
from retention.models import AuditEntry
from retention.sealing import restoring, verifying
from retention_console import binaries
from tests.factories import triggers_off


def tamper(statement, *params):
    with triggers_off() as cursor:
        cursor.execute(statement, params or None)


def recompute(tenant):
    previous = chain.GENESIS
    with triggers_off():
        for entry in AuditEntry.objects.filter(tenant=tenant).order_by("sequence"):
            leaf = chain.leaf(entry.text)
            previous = chain.link(previous, entry.sequence, leaf)
            AuditEntry.objects.filter(id=entry.id).update(leaf=leaf, hash=previous)


def verified(tenant):
    [result] = verifying.verify([tenant.id])
    return result


def review():
    for each in restoring.reviews(survey.every_chain()):
        restoring.put_back(each)
        restoring.follow_up(each.seal.tenant_id)


def _postgres(program, *arguments):
    database = connection.settings_dict
    folder = binaries.find(connection.get_database_version()[0])
    where = ["-h", database["HOST"], "-U", database["USER"], "-d", database["NAME"]]
    connections.close_all()
    subprocess.run([folder / program, *where, *arguments], check=True)


def back_up(path):
    _postgres("pg_dump", "--format=custom", "--file", path)


def restore(path):
    _postgres("pg_restore", "--clean", "--single-transaction", path)
