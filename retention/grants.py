"""The database role that the console runs as: it owns nothing, so it can't undo a guard.

Every `migrate` sets its grants afresh. What a table's `never` trigger refuses is not granted.
"""

from django.apps import apps
from django.db import ProgrammingError, connection, transaction
from psycopg import sql

from retention import db
from retention.errors import Refused

USUAL = ("SELECT", "INSERT", "UPDATE", "DELETE")
EVERY = (*USUAL, "TRUNCATE", "TRIGGER")

# A table of the role's own, even a temporary one, could stand in for one that a guard reads.
POWERS = """
    SELECT ARRAY(SELECT power FROM (VALUES
        ('alter the tables and their triggers', EXISTS (
            SELECT FROM pg_class
            WHERE relnamespace = 'public'::regnamespace AND pg_has_role(r.oid, relowner, 'MEMBER')
        )),
        ('manage roles', r.rolsuper OR r.rolcreaterole),
        ('act as another role', EXISTS (SELECT FROM pg_auth_members WHERE member = r.oid)),
        ('switch triggers off', has_parameter_privilege(r.oid, 'session_replication_role', 'SET')),
        ('create tables', has_database_privilege(r.oid, current_database(), 'CREATE, TEMP')
            OR EXISTS (
                SELECT FROM pg_namespace
                WHERE nspname !~ '^pg_temp' AND has_schema_privilege(r.oid, oid, 'CREATE')
            ))
    ) AS powers (power, held) WHERE held)
    FROM pg_roles r WHERE rolname = %s"""
HELD = """
    SELECT ARRAY(
        SELECT privilege FROM unnest(%s::text[]) AS privilege
        WHERE has_table_privilege(%s, quote_ident(%s), privilege)
    )"""
RESET = """
    REVOKE CREATE, TEMPORARY ON DATABASE {database} FROM PUBLIC, {role};
    REVOKE CREATE ON SCHEMA public FROM PUBLIC, {role};
    REVOKE ALL ON ALL TABLES IN SCHEMA public FROM PUBLIC, {role};
    GRANT CONNECT ON DATABASE {database} TO {role};
    GRANT USAGE ON SCHEMA public TO {role};
    GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA public TO {role};
    GRANT UPDATE ON SEQUENCE store_booked_until TO {role}"""


def needed() -> dict[str, list[str]]:
    """Each table, and what the console may do to it."""
    refused = {"django_migrations": "INSERT UPDATE DELETE"} | {
        model._meta.db_table: str(trigger.operation)
        for model in apps.get_models()
        for trigger in getattr(model._meta, "triggers", ())
        if trigger.name == "never"
    }
    return {
        table: [privilege for privilege in USUAL if privilege not in refused.get(table, "")]
        for table in connection.introspection.table_names()
    }


def powers(role: str) -> list[str]:
    """What the role can do that would get round the guards."""
    return list(db.scalar(POWERS, role))


def misgranted(role: str) -> list[str]:
    """The tables on which the role has more than it needs, or less."""
    return [
        table
        for table, privileges in needed().items()
        if db.scalar(HELD, list(EVERY), role, table) != privileges
    ]


@transaction.atomic
def confine(role: str, password: str) -> None:
    """Run as the owner. With a password, this also creates the role, or sets its password."""
    if role == db.scalar("SELECT current_user"):
        raise Refused("RETENTION_APP_ROLE is DATABASE_URL's own role. Run migrate as the owner.")
    try:
        _admit(role, password)
        _grant(role)
    except ProgrammingError as error:
        raise Refused(f"The role {role} can't be set up: {error}") from error
    if left := powers(role):
        raise Refused(
            f"The role {role} could still {', '.join(left)}. "
            "Name a new role, and run migrate as the database's owner."
        )


def _admit(role: str, password: str) -> None:
    exists = db.scalar("SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = %s)", role)
    if password:
        # Hashed here, so that no server log can hold it.
        hashed = connection.connection.pgconn.encrypt_password(password.encode(), role.encode())
        verb = "ALTER" if exists else "CREATE"
        _run(verb + " ROLE {role} LOGIN PASSWORD {hashed}", role, hashed=hashed.decode())
    elif not exists:
        raise Refused(f"There is no role {role}. Create it, or set RETENTION_APP_PASSWORD.")


def _grant(role: str) -> None:
    _run(RESET, role, database=sql.Identifier(db.scalar("SELECT current_database()")))
    for table, privileges in needed().items():
        statement = f"GRANT {', '.join(privileges)} ON {{table}} TO {{role}}"
        _run(statement, role, table=sql.Identifier(table))


def _run(statement: str, role: str, **parts: object) -> None:
    composed = sql.SQL(statement).format(role=sql.Identifier(role), **parts)
    with connection.cursor() as cursor:
        cursor.execute(composed.as_string(connection.connection))
