import uuid

import django.contrib.postgres.constraints
import django.contrib.postgres.fields
import django.contrib.postgres.functions
import django.db.models.deletion
import django.db.models.fields.json
import django.db.models.functions.comparison
import django.db.models.functions.text
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

import retention.models.base

# A sequence ignores transactions, so a sweeper can book from inside its own without holding up
# anyone. The block is made to fail because that is the only way to let go of its lock early.
BOOK_STORE_TURN = """
CREATE SEQUENCE store_booked_until MINVALUE 0;
CREATE FUNCTION book_store_turn(seconds double precision) RETURNS double precision
LANGUAGE plpgsql AS $$
DECLARE
    micros bigint;
    turn bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('store_turn:', 0));
    micros := extract(epoch FROM clock_timestamp()) * 1e6;
    SELECT GREATEST(last_value, micros) INTO turn FROM store_booked_until;
    IF turn > micros + 600e6 THEN  -- nobody books ten minutes ahead: the clock was set back
        turn := micros;
    END IF;
    PERFORM setval('store_booked_until', turn + (seconds * 1e6)::bigint);
    RAISE SQLSTATE 'RC000';
EXCEPTION WHEN SQLSTATE 'RC000' THEN
    RETURN (turn - micros) / 1e6;
END $$;
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.RunSQL("CREATE TYPE uuidrange AS RANGE (subtype = uuid)"),
        migrations.RunSQL([BOOK_STORE_TURN]),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("sequence", models.PositiveBigIntegerField(verbose_name="sequence number")),
                ("occurred_at", models.DateTimeField(verbose_name="time")),
                ("event", models.TextField(verbose_name="event")),
                ("subject_id", models.UUIDField(db_index=True, verbose_name="subject")),
                ("text", models.TextField(verbose_name="canonical text")),
                (
                    "details",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.fields.json.KeyTransform(
                            "details",
                            django.db.models.functions.comparison.Cast("text", models.JSONField()),
                        ),
                        output_field=models.JSONField(),
                        verbose_name="details",
                    ),
                ),
                ("format", models.PositiveSmallIntegerField(verbose_name="format")),
                ("leaf", models.TextField(verbose_name="leaf hash")),
                ("hash", models.TextField(verbose_name="chain hash")),
            ],
            options={
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
                "db_table": "audit_log",
            },
        ),
        migrations.CreateModel(
            name="DeadLetter",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "salt",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                    ),
                ),
                (
                    "first_seen_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="first seen"
                    ),
                ),
                (
                    "last_seen_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="last seen"
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True, verbose_name="closed")),
                (
                    "note",
                    models.CharField(
                        blank=True, db_default="", default="", max_length=2000, verbose_name="note"
                    ),
                ),
                ("cause", models.TextField(verbose_name="cause")),
                (
                    "error_class",
                    models.TextField(
                        choices=[
                            ("transient", "Transient"),
                            ("skip", "Skip"),
                            ("permanent", "Permanent"),
                            ("unknown", "Unknown"),
                        ],
                        verbose_name="class",
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0, verbose_name="attempts")),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("open", "Open"),
                            ("retried", "Retried with success"),
                            ("dismissed", "Dismissed"),
                        ],
                        default="open",
                        verbose_name="status",
                    ),
                ),
                (
                    "retry_requested_at",
                    models.DateTimeField(null=True, verbose_name="retry requested"),
                ),
            ],
            options={
                "verbose_name": "dead letter",
                "verbose_name_plural": "dead letters",
                "db_table": "dead_letters",
            },
        ),
        migrations.CreateModel(
            name="DeadLetterHit",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("work", models.TextField(verbose_name="work")),
                ("subject_id", models.UUIDField(null=True, verbose_name="subject")),
                ("message", models.TextField(verbose_name="error")),
                ("last_seen_at", models.DateTimeField(verbose_name="last seen")),
                ("cleared_at", models.DateTimeField(null=True, verbose_name="cleared")),
            ],
            options={
                "db_table": "dead_letter_hits",
            },
        ),
        migrations.CreateModel(
            name="DeletionEvent",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "salt",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                    ),
                ),
                ("receipt_id", models.UUIDField(verbose_name="receipt")),
                (
                    "reason",
                    models.TextField(
                        choices=[
                            ("retention_expired", "Term ended"),
                            ("already_deleted", "Already deleted"),
                            ("legal_hold_active", "Kept by a hold"),
                            ("retention_lock_active", "Kept by its lock"),
                        ],
                        verbose_name="reason",
                    ),
                ),
                (
                    "gcs_delete_status",
                    models.TextField(
                        choices=[
                            ("success", "Destroyed"),
                            ("recovered", "Destroyed, recorded after an interruption"),
                            ("lost", "Lost"),
                            ("not_attempted", "Not attempted"),
                        ],
                        verbose_name="outcome",
                    ),
                ),
                ("occurred_at", models.DateTimeField(verbose_name="recorded")),
                (
                    "sweep_triggered_reason",
                    models.TextField(
                        choices=[
                            ("daily_sweep", "Daily sweep"),
                            ("hold_release_sweep", "Hold release"),
                        ],
                        null=True,
                        verbose_name="trigger",
                    ),
                ),
                ("lock_until", models.DateTimeField(null=True, verbose_name="lock found")),
                ("reference", models.TextField(verbose_name="reference")),
                ("object_name", models.TextField(verbose_name="object")),
                ("generation", models.BigIntegerField(verbose_name="generation")),
                ("checksum", models.TextField(verbose_name="checksum")),
                ("checksum_algorithm", models.TextField(verbose_name="checksum algorithm")),
                ("transaction_date", models.DateField(null=True, verbose_name="transaction date")),
                ("received_on", models.DateField(null=True, verbose_name="received")),
                (
                    "fiscal_year_starts_on",
                    models.DateField(null=True, verbose_name="fiscal year start"),
                ),
                (
                    "fiscal_year_ends_on",
                    models.DateField(null=True, verbose_name="fiscal year end"),
                ),
                ("last_day", models.DateField(null=True, verbose_name="statutory last day")),
                ("retention_expires_at", models.DateTimeField(verbose_name="locked until")),
                (
                    "unrecoverable_at",
                    models.DateTimeField(null=True, verbose_name="unrecoverable from"),
                ),
            ],
            options={
                "verbose_name": "deletion event",
                "verbose_name_plural": "deletion events",
                "db_table": "deletion_events",
            },
        ),
        migrations.CreateModel(
            name="DisposalApproval",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("fiscal_year_ends_on", models.DateField(verbose_name="fiscal year")),
                (
                    "approved_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="approved"
                    ),
                ),
                ("receipt_count", models.PositiveIntegerField(verbose_name="receipts")),
                ("list_digest", models.TextField(verbose_name="digest of the list")),
            ],
            options={
                "verbose_name": "disposal approval",
                "verbose_name_plural": "disposal approvals",
                "db_table": "disposal_approvals",
            },
        ),
        migrations.CreateModel(
            name="FiscalYear",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("starts_on", models.DateField(verbose_name="starts")),
                ("ends_on", models.DateField(verbose_name="ends")),
                (
                    "loss",
                    models.TextField(
                        choices=[("yes", "Loss"), ("no", "No loss"), ("unknown", "Not yet known")],
                        db_default="unknown",
                        default="unknown",
                        verbose_name="loss",
                    ),
                ),
                (
                    "extension_months",
                    models.PositiveSmallIntegerField(
                        db_default=0, default=0, verbose_name="filing extension (months)"
                    ),
                ),
                ("settled", models.BooleanField(db_default=False, default=False)),
                ("last_day", models.DateField(null=True, verbose_name="statutory last day")),
                ("expires_at", models.DateTimeField(null=True, verbose_name="locked until")),
                ("due_at", models.DateTimeField(null=True, verbose_name="falls due")),
            ],
            options={
                "verbose_name": "fiscal year",
                "verbose_name_plural": "fiscal years",
                "db_table": "fiscal_years",
            },
        ),
        migrations.CreateModel(
            name="HoldPlacement",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
            ],
            options={
                "db_table": "legal_hold_placements",
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "started_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="started"
                    ),
                ),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
            ],
            options={
                "verbose_name": "import",
                "verbose_name_plural": "imports",
                "db_table": "imports",
            },
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("only", models.BooleanField(default=True, unique=True)),
                ("store_marked_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "installation",
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("kind", models.TextField()),
                ("subject_id", models.UUIDField(null=True)),
                ("payload", models.JSONField(db_default={}, default=dict)),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=django.contrib.postgres.functions.TransactionNow()
                    ),
                ),
                (
                    "run_after",
                    models.DateTimeField(
                        db_default=django.contrib.postgres.functions.TransactionNow(), db_index=True
                    ),
                ),
                ("attempts", models.PositiveIntegerField(db_default=0, default=0)),
            ],
            options={
                "db_table": "outbox",
            },
        ),
        migrations.CreateModel(
            name="LegalHold",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "salt",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                    ),
                ),
                (
                    "scope",
                    models.TextField(
                        choices=[
                            ("tenant", "Whole tenant"),
                            ("range", "Date range"),
                            ("receipts", "Selected receipts"),
                            ("account", "User account"),
                        ],
                        db_default="tenant",
                        default="tenant",
                        verbose_name="covers",
                    ),
                ),
                ("date_from", models.DateField(blank=True, null=True, verbose_name="from")),
                ("date_to", models.DateField(blank=True, null=True, verbose_name="to")),
                ("reason", models.CharField(max_length=2000, verbose_name="reason")),
                (
                    "placed_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="placed"
                    ),
                ),
                ("widened_at", models.DateTimeField(db_default=retention.models.base.Clock())),
                ("confirmed_at", models.DateTimeField(null=True, verbose_name="confirmed")),
                (
                    "found_gone",
                    models.PositiveIntegerField(
                        db_default=0, default=0, verbose_name="found already gone"
                    ),
                ),
                (
                    "release_requested_at",
                    models.DateTimeField(null=True, verbose_name="release requested"),
                ),
                ("released_at", models.DateTimeField(null=True, verbose_name="released")),
                (
                    "release_reason",
                    models.CharField(
                        blank=True,
                        db_default="",
                        default="",
                        max_length=2000,
                        verbose_name="reason for release",
                    ),
                ),
            ],
            options={
                "verbose_name": "hold",
                "verbose_name_plural": "holds",
                "db_table": "legal_holds",
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "role",
                    models.TextField(
                        choices=[
                            ("officer", "Officer"),
                            ("inspector", "Inspector"),
                            ("member", "Member, without console access"),
                        ],
                        verbose_name="role",
                    ),
                ),
                (
                    "date_from",
                    models.DateField(blank=True, null=True, verbose_name="receipts from"),
                ),
                ("date_to", models.DateField(blank=True, null=True, verbose_name="receipts to")),
                (
                    "valid_until",
                    models.DateField(blank=True, null=True, verbose_name="access until"),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="created"
                    ),
                ),
            ],
            options={
                "verbose_name": "membership",
                "verbose_name_plural": "memberships",
                "db_table": "memberships",
            },
        ),
        migrations.CreateModel(
            name="Orphan",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "salt",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                    ),
                ),
                (
                    "first_seen_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="first seen"
                    ),
                ),
                (
                    "last_seen_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="last seen"
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True, verbose_name="closed")),
                (
                    "note",
                    models.CharField(
                        blank=True, db_default="", default="", max_length=2000, verbose_name="note"
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("stale_checkpoint", "Stale checkpoint"),
                            ("orphan_audit_row", "Orphan audit row"),
                            ("missing_object", "Missing object"),
                            ("stray_object", "Stray object"),
                            ("lock_mismatch", "Lock mismatch"),
                            ("content_mismatch", "Content mismatch"),
                        ],
                        verbose_name="kind",
                    ),
                ),
                ("subject", models.TextField(verbose_name="subject")),
                ("receipt_id", models.UUIDField(db_index=True, null=True, verbose_name="receipt")),
                ("details", models.JSONField(default=dict, verbose_name="details")),
                (
                    "status",
                    models.TextField(
                        choices=[("open", "Open"), ("resolved", "Resolved")],
                        default="open",
                        verbose_name="status",
                    ),
                ),
                (
                    "resolution",
                    models.TextField(
                        blank=True, db_default="", default="", verbose_name="resolution"
                    ),
                ),
            ],
            options={
                "verbose_name": "orphan",
                "verbose_name_plural": "orphans",
                "db_table": "orphan_detections",
            },
        ),
        migrations.CreateModel(
            name="PendingUpload",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "transaction_date",
                    models.DateField(blank=True, null=True, verbose_name="transaction date"),
                ),
                ("received_on", models.DateField(blank=True, null=True, verbose_name="received")),
                (
                    "amount",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=17,
                        null=True,
                        verbose_name="amount",
                    ),
                ),
                (
                    "currency",
                    models.CharField(default="JPY", max_length=3, verbose_name="currency"),
                ),
                (
                    "counterparty",
                    models.CharField(blank=True, max_length=500, verbose_name="counterparty"),
                ),
                (
                    "document_type",
                    models.CharField(blank=True, max_length=100, verbose_name="document type"),
                ),
                ("note", models.CharField(blank=True, max_length=4000, verbose_name="note")),
                (
                    "file_name",
                    models.CharField(blank=True, max_length=255, verbose_name="file name"),
                ),
                ("reference", models.CharField(max_length=200, verbose_name="reference")),
                ("object_name", models.TextField(db_collation="C", verbose_name="object")),
                (
                    "content_type",
                    models.TextField(
                        default="application/octet-stream", verbose_name="content type"
                    ),
                ),
                ("size", models.PositiveBigIntegerField(verbose_name="size")),
                ("checksum", models.TextField(verbose_name="checksum")),
                (
                    "checksum_algorithm",
                    models.TextField(
                        choices=[("sha256", "SHA-256"), ("md5", "MD5"), ("crc32c", "CRC-32C")],
                        verbose_name="checksum algorithm",
                    ),
                ),
                ("crc32c", models.TextField()),
                (
                    "assumed_received_on",
                    models.DateField(null=True, verbose_name="assumed received"),
                ),
                ("retention_expires_at", models.DateTimeField(verbose_name="locked until")),
                ("never_locked", models.BooleanField(default=False, verbose_name="never locked")),
                ("created_at", models.DateTimeField(db_default=retention.models.base.Clock())),
            ],
            options={
                "db_table": "pending_uploads",
            },
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "transaction_date",
                    models.DateField(blank=True, null=True, verbose_name="transaction date"),
                ),
                ("received_on", models.DateField(blank=True, null=True, verbose_name="received")),
                (
                    "amount",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=17,
                        null=True,
                        verbose_name="amount",
                    ),
                ),
                (
                    "currency",
                    models.CharField(default="JPY", max_length=3, verbose_name="currency"),
                ),
                (
                    "counterparty",
                    models.CharField(blank=True, max_length=500, verbose_name="counterparty"),
                ),
                (
                    "document_type",
                    models.CharField(blank=True, max_length=100, verbose_name="document type"),
                ),
                ("note", models.CharField(blank=True, max_length=4000, verbose_name="note")),
                (
                    "file_name",
                    models.CharField(blank=True, max_length=255, verbose_name="file name"),
                ),
                ("reference", models.CharField(max_length=200, verbose_name="reference")),
                ("object_name", models.TextField(db_collation="C", verbose_name="object")),
                (
                    "content_type",
                    models.TextField(
                        default="application/octet-stream", verbose_name="content type"
                    ),
                ),
                ("size", models.PositiveBigIntegerField(verbose_name="size")),
                ("checksum", models.TextField(verbose_name="checksum")),
                (
                    "checksum_algorithm",
                    models.TextField(
                        choices=[("sha256", "SHA-256"), ("md5", "MD5"), ("crc32c", "CRC-32C")],
                        verbose_name="checksum algorithm",
                    ),
                ),
                ("crc32c", models.TextField()),
                (
                    "assumed_received_on",
                    models.DateField(null=True, verbose_name="assumed received"),
                ),
                ("retention_expires_at", models.DateTimeField(verbose_name="locked until")),
                ("never_locked", models.BooleanField(default=False, verbose_name="never locked")),
                ("generation", models.BigIntegerField(verbose_name="generation")),
                (
                    "stored_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="stored"
                    ),
                ),
                ("not_due_before", models.DateTimeField(verbose_name="not due before")),
                (
                    "former_dates",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.DateField(), db_default=[], default=list, size=None
                    ),
                ),
                (
                    "disposal_intent_at",
                    models.DateTimeField(null=True, verbose_name="disposal begun"),
                ),
                ("fenced_by", models.UUIDField(null=True)),
            ],
            options={
                "verbose_name": "receipt",
                "verbose_name_plural": "receipts",
                "db_table": "receipts",
            },
        ),
        migrations.CreateModel(
            name="ReceiptVersion",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "salt",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                    ),
                ),
                (
                    "transaction_date",
                    models.DateField(blank=True, null=True, verbose_name="transaction date"),
                ),
                ("received_on", models.DateField(blank=True, null=True, verbose_name="received")),
                (
                    "amount",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=17,
                        null=True,
                        verbose_name="amount",
                    ),
                ),
                (
                    "currency",
                    models.CharField(default="JPY", max_length=3, verbose_name="currency"),
                ),
                (
                    "counterparty",
                    models.CharField(blank=True, max_length=500, verbose_name="counterparty"),
                ),
                (
                    "document_type",
                    models.CharField(blank=True, max_length=100, verbose_name="document type"),
                ),
                ("note", models.CharField(blank=True, max_length=4000, verbose_name="note")),
                (
                    "file_name",
                    models.CharField(blank=True, max_length=255, verbose_name="file name"),
                ),
                ("number", models.PositiveIntegerField(verbose_name="version")),
                ("reason", models.CharField(blank=True, max_length=2000, verbose_name="reason")),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="recorded"
                    ),
                ),
            ],
            options={
                "verbose_name": "receipt version",
                "verbose_name_plural": "receipt versions",
                "db_table": "receipt_versions",
            },
        ),
        migrations.CreateModel(
            name="Tenant",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("slug", models.SlugField(max_length=63, unique=True, verbose_name="slug")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                (
                    "kind",
                    models.TextField(
                        choices=[("company", "Company"), ("sole", "Sole proprietor")],
                        default="company",
                        verbose_name="kind",
                    ),
                ),
                ("year_end_month", models.PositiveSmallIntegerField(verbose_name="year-end month")),
                ("year_end_day", models.PositiveSmallIntegerField(verbose_name="year-end day")),
                (
                    "term_years",
                    models.PositiveSmallIntegerField(
                        choices=[(7, "7 years"), (10, "10 years")], default=10, verbose_name="term"
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("active", "Active"),
                            ("suspended", "Suspended"),
                            ("closed", "Closed"),
                        ],
                        default="active",
                        verbose_name="status",
                    ),
                ),
                (
                    "requires_approval",
                    models.BooleanField(db_default=False, verbose_name="disposal needs approval"),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="created"
                    ),
                ),
            ],
            options={
                "verbose_name": "tenant",
                "verbose_name_plural": "tenants",
                "db_table": "tenants",
            },
        ),
        migrations.CreateModel(
            name="SweepRun",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "trigger",
                    models.TextField(
                        choices=[
                            ("daily_sweep", "Daily sweep"),
                            ("hold_release_sweep", "Hold release"),
                        ],
                        verbose_name="trigger",
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("in_progress", "In progress"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                        ],
                        default="in_progress",
                        verbose_name="status",
                    ),
                ),
                (
                    "started_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="started"
                    ),
                ),
                ("finished_at", models.DateTimeField(null=True, verbose_name="finished")),
                (
                    "origin",
                    models.UUIDField(default=uuid.UUID("00000000-0000-0000-0000-000000000000")),
                ),
                ("paused_after", models.UUIDField(null=True)),
                ("selected", models.PositiveIntegerField(default=0, verbose_name="selected")),
                ("destroyed", models.PositiveIntegerField(default=0, verbose_name="destroyed")),
                ("recovered", models.PositiveIntegerField(default=0, verbose_name="recovered")),
                ("held", models.PositiveIntegerField(default=0, verbose_name="held")),
                ("locked", models.PositiveIntegerField(default=0, verbose_name="still locked")),
                ("failed", models.PositiveIntegerField(default=0, verbose_name="failed")),
                (
                    "failed_deletes",
                    models.PositiveIntegerField(default=0, verbose_name="failed deletes"),
                ),
                (
                    "transient_errors",
                    models.PositiveIntegerField(default=0, verbose_name="transient errors"),
                ),
                (
                    "permanent_errors",
                    models.PositiveIntegerField(default=0, verbose_name="permanent errors"),
                ),
                (
                    "unknown_errors",
                    models.PositiveIntegerField(default=0, verbose_name="unknown errors"),
                ),
                (
                    "latency_p50_ms",
                    models.PositiveIntegerField(null=True, verbose_name="store latency p50 (ms)"),
                ),
                (
                    "latency_p99_ms",
                    models.PositiveIntegerField(null=True, verbose_name="store latency p99 (ms)"),
                ),
            ],
            options={
                "verbose_name": "sweep run",
                "verbose_name_plural": "sweep runs",
                "db_table": "sweep_runs",
            },
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        db_default=django.contrib.postgres.functions.RandomUUID(),
                        default=uuid.uuid4,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "email",
                    models.EmailField(
                        max_length=254, null=True, unique=True, verbose_name="email address"
                    ),
                ),
                (
                    "display_name",
                    models.CharField(blank=True, max_length=200, null=True, verbose_name="name"),
                ),
                (
                    "firebase_uid",
                    models.CharField(
                        blank=True,
                        max_length=128,
                        null=True,
                        unique=True,
                        verbose_name="Firebase uid",
                    ),
                ),
                (
                    "avatar_url",
                    models.URLField(
                        blank=True, max_length=2000, null=True, verbose_name="avatar URL"
                    ),
                ),
                (
                    "stripe_customer_id",
                    models.CharField(
                        blank=True, max_length=255, null=True, verbose_name="Stripe customer id"
                    ),
                ),
                (
                    "is_operator",
                    models.BooleanField(db_default=False, default=False, verbose_name="operator"),
                ),
                (
                    "created_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="created"
                    ),
                ),
                (
                    "deleted_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="withdrew"),
                ),
                (
                    "tombstoned_at",
                    models.DateTimeField(blank=True, null=True, verbose_name="erased"),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "db_table": "users",
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("email", django.db.models.functions.text.Lower("email"))
                        ),
                        name="users_email_lower",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("tombstoned_at", None),
                            models.Q(
                                ("avatar_url", None),
                                ("deleted_at__isnull", False),
                                ("display_name", None),
                                ("email", None),
                                ("firebase_uid", None),
                                ("stripe_customer_id", None),
                            ),
                            _connector="OR",
                        ),
                        name="users_tombstone_is_blank",
                    ),
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="user",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'users are tombstoned, never deleted' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="d49f349104aa9c779ac393965e64eb9c68f5b8a4",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_dfffe",
                    table="users",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="actor",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="actor",
            ),
        ),
        migrations.AddField(
            model_name="deadletter",
            name="closed_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="closed by",
            ),
        ),
        migrations.AddField(
            model_name="deadletterhit",
            name="letter",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="hits",
                to="retention.deadletter",
            ),
        ),
        migrations.AddField(
            model_name="disposalapproval",
            name="approved_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="approved by",
            ),
        ),
        migrations.AddField(
            model_name="deletionevent",
            name="approval",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.disposalapproval",
                verbose_name="approval",
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="started_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="started by",
            ),
        ),
        migrations.AddConstraint(
            model_name="installation",
            constraint=models.CheckConstraint(
                condition=models.Q(("only", True)), name="installation_only"
            ),
        ),
        migrations.AddField(
            model_name="legalhold",
            name="account",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="account_holds",
                to=settings.AUTH_USER_MODEL,
                verbose_name="account",
            ),
        ),
        migrations.AddField(
            model_name="legalhold",
            name="placed_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="placed by",
            ),
        ),
        migrations.AddField(
            model_name="legalhold",
            name="released_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="released by",
            ),
        ),
        migrations.AddField(
            model_name="holdplacement",
            name="hold",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="placements",
                to="retention.legalhold",
            ),
        ),
        migrations.AddField(
            model_name="deletionevent",
            name="hold",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.legalhold",
                verbose_name="hold",
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="memberships",
                to=settings.AUTH_USER_MODEL,
                verbose_name="user",
            ),
        ),
        migrations.AddField(
            model_name="orphan",
            name="closed_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="closed by",
            ),
        ),
        migrations.AddField(
            model_name="pendingupload",
            name="batch",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.import",
                verbose_name="import",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="approval",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.disposalapproval",
                verbose_name="approval",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="batch",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.import",
                verbose_name="import",
            ),
        ),
        migrations.AddField(
            model_name="holdplacement",
            name="receipt",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="placements",
                to="retention.receipt",
            ),
        ),
        migrations.AddField(
            model_name="receiptversion",
            name="created_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="by",
            ),
        ),
        migrations.AddField(
            model_name="receiptversion",
            name="receipt",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="versions",
                to="retention.receipt",
            ),
        ),
        migrations.CreateModel(
            name="SweepCheckpoint",
            fields=[
                (
                    "tenant",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="checkpoint",
                        serialize=False,
                        to="retention.tenant",
                        verbose_name="tenant",
                    ),
                ),
                (
                    "last_processed_receipt_id",
                    models.UUIDField(
                        db_default=uuid.UUID("00000000-0000-0000-0000-000000000000"),
                        default=uuid.UUID("00000000-0000-0000-0000-000000000000"),
                        verbose_name="last receipt",
                    ),
                ),
                (
                    "last_processed_at",
                    models.DateTimeField(
                        db_default=retention.models.base.Clock(), verbose_name="last progress"
                    ),
                ),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("in_progress", "In progress"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                        ],
                        verbose_name="status",
                    ),
                ),
            ],
            options={
                "verbose_name": "checkpoint",
                "verbose_name_plural": "checkpoints",
                "db_table": "sweep_checkpoint",
            },
        ),
        migrations.AddConstraint(
            model_name="tenant",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind__in", ["company", "sole"])), name="tenants_kind"
            ),
        ),
        migrations.AddConstraint(
            model_name="tenant",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["active", "suspended", "closed"])),
                name="tenants_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="tenant",
            constraint=models.CheckConstraint(
                condition=models.Q(("term_years__in", [7, 10])), name="tenants_term_years"
            ),
        ),
        migrations.AddConstraint(
            model_name="tenant",
            constraint=models.CheckConstraint(
                condition=models.Q(("slug__regex", "^[a-z0-9][a-z0-9-]*$")), name="tenants_slug"
            ),
        ),
        migrations.AddConstraint(
            model_name="tenant",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(
                        ("year_end_day__range", (1, 31)),
                        ("year_end_month__in", [1, 3, 5, 7, 8, 10, 12]),
                    ),
                    models.Q(
                        ("year_end_day__range", (1, 30)), ("year_end_month__in", [4, 6, 9, 11])
                    ),
                    models.Q(("year_end_day__range", (1, 29)), ("year_end_month", 2)),
                    _connector="OR",
                ),
                name="tenants_year_end",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="pendingupload",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="orphan",
            name="tenant",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="memberships",
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="legalhold",
            name="tenant",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="holds",
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="tenant",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="jobs",
                to="retention.tenant",
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="fiscalyear",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="fiscal_years",
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="disposalapproval",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="deletionevent",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="deadletterhit",
            name="tenant",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="tenant",
            trigger=pgtrigger.compiler.Trigger(
                name="guard_terms",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                \n        IF NEW.term_years < OLD.term_years THEN\n            RAISE EXCEPTION 'a term can only be lengthened' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n                \n        IF ROW(OLD.kind) IS DISTINCT FROM ROW(NEW.kind) THEN\n            RAISE EXCEPTION 'the kind of a tenant cannot change' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n                IF ROW(OLD.term_years, OLD.status, OLD.requires_approval) IS DISTINCT FROM ROW(NEW.term_years, NEW.status, NEW.requires_approval) THEN\n                    PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', NEW.id), 0));\n                END IF;\n                IF ROW(OLD.term_years) IS DISTINCT FROM ROW(NEW.term_years) THEN\n                    UPDATE fiscal_years SET settled = false WHERE tenant_id = NEW.id;\n                END IF; RETURN COALESCE(NEW, OLD);",
                    hash="0bd24fb656d24025cf8b9b5b5c818de68568b8de",
                    operation="UPDATE",
                    pgid="pgtrigger_guard_terms_80850",
                    table="tenants",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="sweeprun",
            name="tenant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="sweep_runs",
                to="retention.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.AddField(
            model_name="legalhold",
            name="release_sweep",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="retention.sweeprun",
                verbose_name="release sweep",
            ),
        ),
        migrations.AddField(
            model_name="deletionevent",
            name="run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="retention.sweeprun",
                verbose_name="sweep run",
            ),
        ),
        migrations.AddConstraint(
            model_name="deadletter",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("error_class__in", ["transient", "skip", "permanent", "unknown"])
                ),
                name="dead_letters_class",
            ),
        ),
        migrations.AddConstraint(
            model_name="deadletter",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["open", "retried", "dismissed"])),
                name="dead_letters_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="deadletter",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "open")),
                fields=("cause",),
                name="dead_letters_one_per_cause",
            ),
        ),
        migrations.AddConstraint(
            model_name="deadletter",
            constraint=models.CheckConstraint(
                condition=models.Q(("note", ""), ("status", "dismissed"), _negated=True),
                name="dead_letters_dismissed_with_note",
            ),
        ),
        migrations.AddConstraint(
            model_name="holdplacement",
            constraint=models.UniqueConstraint(
                fields=("hold", "receipt"), name="legal_hold_placements_once"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="holdplacement",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'a placement cannot be changed' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="f29d820439dbea06b72ad044d3bed6a993f25d9c",
                    level="STATEMENT",
                    operation="UPDATE OR TRUNCATE",
                    pgid="pgtrigger_never_87bb3",
                    table="legal_hold_placements",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="holdplacement",
            trigger=pgtrigger.compiler.Trigger(
                name="widen",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', (SELECT tenant_id FROM legal_holds WHERE id = NEW.hold_id)), 0));\n        IF NOT EXISTS (\n                        SELECT FROM legal_holds h JOIN receipts r USING (tenant_id)\n                        WHERE h.id = NEW.hold_id AND r.id = NEW.receipt_id\n                            AND (h.released_at IS NULL OR h.released_at > clock_timestamp())\n                    ) THEN\n            RAISE EXCEPTION 'a placement needs an active hold and a receipt of the same tenant' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n                UPDATE legal_holds SET widened_at = now()\n                WHERE id = NEW.hold_id AND scope <> 'tenant' AND widened_at <> now(); RETURN COALESCE(NEW, OLD);",
                    hash="5d448d4335b3660b20dc038103a1cd664086edb1",
                    operation="INSERT",
                    pgid="pgtrigger_widen_b51b8",
                    table="legal_hold_placements",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="holdplacement",
            trigger=pgtrigger.compiler.Trigger(
                name="keep_active",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF EXISTS (\n                        SELECT FROM legal_holds h\n                        WHERE h.id = OLD.hold_id AND (h.released_at IS NULL OR h.released_at > clock_timestamp())\n                    ) THEN\n            RAISE EXCEPTION 'an active placement cannot be deleted' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN COALESCE(NEW, OLD);",
                    hash="7554d187cffc5ae17477b99072b0191e4e8601be",
                    operation="DELETE",
                    pgid="pgtrigger_keep_active_9eecc",
                    table="legal_hold_placements",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="receiptversion",
            constraint=models.UniqueConstraint(
                fields=("receipt", "number"), name="receipt_versions_number"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="receiptversion",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'a version cannot be changed' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="5d6155f48b44434128699daf0a259692d170bf4c",
                    level="STATEMENT",
                    operation="UPDATE OR TRUNCATE",
                    pgid="pgtrigger_never_b6b7e",
                    table="receipt_versions",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="receiptversion",
            trigger=pgtrigger.compiler.Trigger(
                name="go_with_receipt",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF EXISTS (SELECT FROM deleted r WHERE (SELECT true FROM receipts WHERE id = r.receipt_id)) THEN\n            RAISE EXCEPTION 'a version goes only with its receipt' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="4da034a0d3e3e14b4220597179859019022a411d",
                    level="STATEMENT",
                    operation="DELETE",
                    pgid="pgtrigger_go_with_receipt_69c6e",
                    referencing="REFERENCING OLD TABLE AS deleted ",
                    table="receipt_versions",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="sweepcheckpoint",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["in_progress", "completed", "failed"])),
                name="sweep_checkpoint_status",
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(fields=["tenant", "retention_expires_at"], name="receipts_expiry"),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("disposal_intent_at__isnull", False)),
                fields=["tenant"],
                name="receipts_with_intent",
            ),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(
                condition=models.Q(("fenced_by__isnull", False)),
                fields=["tenant"],
                name="receipts_fenced",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(
                fields=("tenant", "reference"), name="receipts_reference"
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(fields=("object_name",), name="receipts_object"),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.CheckConstraint(
                condition=models.Q(("checksum_algorithm__in", ["sha256", "md5", "crc32c"])),
                name="receipts_checksum_algorithm",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.CheckConstraint(
                condition=models.Q(("object_name__startswith", "_retention/"), _negated=True),
                name="receipts_object_is_not_ours",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("received_on__isnull", True),
                    ("assumed_received_on__isnull", True),
                    _connector="XOR",
                ),
                name="receipts_received_known_or_assumed",
            ),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "retention_expires_at",
                        models.Func(
                            models.Value("second"), "retention_expires_at", function="date_trunc"
                        ),
                    )
                ),
                name="receipts_expiry_in_whole_seconds",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="receipt",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'receipts cannot be truncated' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="4d25cde64559d878b9697365e5c43e235b06b072",
                    level="STATEMENT",
                    operation="TRUNCATE",
                    pgid="pgtrigger_never_eaf33",
                    table="receipts",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="receipt",
            trigger=pgtrigger.compiler.Trigger(
                name="guard_update",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF ROW(OLD.id, OLD.tenant_id, OLD.reference, OLD.object_name, OLD.generation, OLD.stored_at, OLD.size, OLD.checksum, OLD.checksum_algorithm, OLD.crc32c) IS DISTINCT FROM ROW(NEW.id, NEW.tenant_id, NEW.reference, NEW.object_name, NEW.generation, NEW.stored_at, NEW.size, NEW.checksum, NEW.checksum_algorithm, NEW.crc32c) THEN\n            RAISE EXCEPTION 'a receipt keeps its tenant and its object' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        IF NEW.retention_expires_at < OLD.retention_expires_at OR NEW.not_due_before < OLD.not_due_before OR NOT NEW.former_dates @> OLD.former_dates THEN\n            RAISE EXCEPTION 'a term can only be lengthened' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        IF NEW.never_locked AND NOT OLD.never_locked THEN\n            RAISE EXCEPTION 'a locked receipt stays locked' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n                IF ROW(OLD.transaction_date, OLD.received_on, OLD.assumed_received_on) IS DISTINCT FROM ROW(NEW.transaction_date, NEW.received_on, NEW.assumed_received_on) THEN\n                    PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', NEW.tenant_id), 0));\n                    NEW.former_dates = ARRAY(\n                        SELECT DISTINCT unnest(NEW.former_dates || (ARRAY[COALESCE(OLD.transaction_date, COALESCE(OLD.received_on, OLD.assumed_received_on)), COALESCE(OLD.received_on, OLD.assumed_received_on)] || OLD.former_dates))\n                    );\n                    INSERT INTO legal_hold_placements (hold_id, receipt_id)\n                    SELECT h.id, OLD.id FROM legal_holds h\n                    WHERE h.tenant_id = OLD.tenant_id AND h.scope = 'range'\n                        AND OLD.transaction_date IS NULL AND (h.released_at IS NULL OR h.released_at > clock_timestamp())\n                    ON CONFLICT DO NOTHING;\n                END IF; RETURN COALESCE(NEW, OLD);",
                    hash="14d6bd4fc9a7a6a0f3016d55623061a43622b0b5",
                    operation="UPDATE",
                    pgid="pgtrigger_guard_update_e9611",
                    table="receipts",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="receipt",
            trigger=pgtrigger.compiler.Trigger(
                name="guard_delete",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                PERFORM pg_advisory_xact_lock_shared(hashtextextended(concat('hold:', tenant_id), 0))\n                FROM (SELECT DISTINCT tenant_id FROM deleted) AS tenants;\n        IF EXISTS (SELECT FROM deleted r WHERE NOT (\n        (\n        r.retention_expires_at <= clock_timestamp() AND r.not_due_before <= clock_timestamp() AND COALESCE((\n            SELECT range_agg(daterange(y.starts_on, y.ends_on, '[]')) FROM fiscal_years y\n            WHERE y.tenant_id = r.tenant_id AND y.settled AND y.due_at <= clock_timestamp()\n        ) @> ALL((ARRAY[COALESCE(r.transaction_date, COALESCE(r.received_on, r.assumed_received_on)), COALESCE(r.received_on, r.assumed_received_on)] || r.former_dates)), false)\n    )\n        AND (SELECT t.status <> 'suspended' FROM tenants t WHERE t.id = r.tenant_id)\n        AND (r.approval_id IS NOT NULL OR (SELECT NOT t.requires_approval FROM tenants t WHERE t.id = r.tenant_id))\n    )) THEN\n            RAISE EXCEPTION 'the receipt is not due' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        IF EXISTS (SELECT FROM deleted r WHERE EXISTS (\n        SELECT FROM legal_holds h WHERE (h.released_at IS NULL OR h.released_at > clock_timestamp()) AND true AND (h.tenant_id = r.tenant_id AND (\n        h.scope = 'tenant'\n        OR h.scope = 'range' AND (\n            r.transaction_date IS NULL\n            OR (daterange(h.date_from, h.date_to, '[]')\n                @> ANY(ARRAY[r.transaction_date, r.received_on] || r.former_dates)) IS TRUE\n        )\n        OR EXISTS (\n            SELECT FROM legal_hold_placements p WHERE p.hold_id = h.id AND p.receipt_id = r.id\n        )\n    ))\n    )) THEN\n            RAISE EXCEPTION 'the receipt is under a hold' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        IF EXISTS (SELECT FROM deleted r WHERE NOT EXISTS (\n        SELECT FROM deletion_events e WHERE e.receipt_id = r.id AND e.reason IN ('retention_expired', 'already_deleted')\n    )) THEN\n            RAISE EXCEPTION 'the receipt has no final event' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n                DELETE FROM receipt_versions WHERE receipt_id = ANY(ARRAY(SELECT id FROM deleted));\n                DELETE FROM legal_hold_placements\n                WHERE receipt_id = ANY(ARRAY(SELECT id FROM deleted)); RETURN NULL;",
                    hash="8efab90c9b8ca3f4c234087cd542566a9def71f5",
                    level="STATEMENT",
                    operation="DELETE",
                    pgid="pgtrigger_guard_delete_5c653",
                    referencing="REFERENCING OLD TABLE AS deleted ",
                    table="receipts",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="pendingupload",
            index=models.Index(fields=["tenant", "reference"], name="pending_uploads_reference"),
        ),
        migrations.AddConstraint(
            model_name="pendingupload",
            constraint=models.UniqueConstraint(
                fields=("object_name",), name="pending_uploads_object"
            ),
        ),
        migrations.AddConstraint(
            model_name="orphan",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "kind__in",
                        [
                            "stale_checkpoint",
                            "orphan_audit_row",
                            "missing_object",
                            "stray_object",
                            "lock_mismatch",
                            "content_mismatch",
                        ],
                    )
                ),
                name="orphan_detections_kind",
            ),
        ),
        migrations.AddConstraint(
            model_name="orphan",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["open", "resolved"])),
                name="orphan_detections_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="orphan",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("status", "open"), ("closed_at__isnull", False), _connector="XOR"
                ),
                name="orphan_detections_closed_when_resolved",
            ),
        ),
        migrations.AddConstraint(
            model_name="orphan",
            constraint=models.UniqueConstraint(
                fields=("kind", "subject", "closed_at"),
                name="orphan_detections_open_once",
                nulls_distinct=False,
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.CheckConstraint(
                condition=models.Q(("role__in", ["officer", "inspector", "member"])),
                name="memberships_role",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("user", "tenant"), name="memberships_once"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("role", "inspector"), _negated=True),
                    models.Q(
                        ("date_from__isnull", False),
                        ("date_to__isnull", False),
                        ("valid_until__isnull", False),
                        ("date_from__lte", models.F("date_to")),
                    ),
                    _connector="OR",
                ),
                name="memberships_inspector_is_bounded",
            ),
        ),
        migrations.AddConstraint(
            model_name="fiscalyear",
            constraint=models.CheckConstraint(
                condition=models.Q(("loss__in", ["yes", "no", "unknown"])), name="fiscal_years_loss"
            ),
        ),
        migrations.AddConstraint(
            model_name="fiscalyear",
            constraint=models.CheckConstraint(
                condition=models.Q(("starts_on__lte", models.F("ends_on"))),
                name="fiscal_years_order",
            ),
        ),
        migrations.AddConstraint(
            model_name="fiscalyear",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("settled", False),
                    models.Q(
                        ("due_at__isnull", False),
                        ("expires_at__isnull", False),
                        ("last_day__isnull", False),
                        ("due_at__gte", models.F("expires_at")),
                    ),
                    _connector="OR",
                ),
                name="fiscal_years_settled",
            ),
        ),
        migrations.AddConstraint(
            model_name="fiscalyear",
            constraint=django.contrib.postgres.constraints.ExclusionConstraint(
                expressions=[
                    (
                        models.Func(
                            models.F("tenant"),
                            models.F("tenant"),
                            models.Value("[]"),
                            function="uuidrange",
                        ),
                        "&&",
                    ),
                    (
                        models.Func(
                            models.F("starts_on"),
                            models.F("ends_on"),
                            models.Value("[]"),
                            function="daterange",
                        ),
                        "&&",
                    ),
                ],
                name="fiscal_years_never_overlap",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="fiscalyear",
            trigger=pgtrigger.compiler.Trigger(
                name="unsettle",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n                IF TG_OP = 'UPDATE' THEN\n                    \n        IF ROW(OLD.tenant_id) IS DISTINCT FROM ROW(NEW.tenant_id) THEN\n            RAISE EXCEPTION 'a fiscal year cannot change its tenant' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n                    PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', NEW.tenant_id), 0));\n                    IF ROW(OLD.starts_on, OLD.ends_on) IS DISTINCT FROM ROW(NEW.starts_on, NEW.ends_on) THEN\n                        NEW.due_at = NULL;\n                    END IF;\n                    IF ROW(OLD.starts_on, OLD.ends_on, OLD.loss, OLD.extension_months) IS DISTINCT FROM ROW(NEW.starts_on, NEW.ends_on, NEW.loss, NEW.extension_months) THEN\n                        NEW.settled = false;\n                    END IF;\n                END IF;\n                IF NOT NEW.settled THEN\n                    \n        INSERT INTO outbox (kind, tenant_id, subject_id, run_after)\n        SELECT 'extend_terms', NEW.tenant_id, NULL, now() WHERE NOT EXISTS (\n            SELECT FROM outbox o\n            WHERE o.kind = 'extend_terms' AND o.tenant_id = NEW.tenant_id AND o.created_at = now()\n                AND o.subject_id IS NOT DISTINCT FROM NULL AND o.run_after = now()\n        );\n                END IF; RETURN COALESCE(NEW, OLD);",
                    hash="831459dec92b4798c6eac7c0c1f9ec1478175f6a",
                    operation="INSERT OR UPDATE",
                    pgid="pgtrigger_unsettle_2071b",
                    table="fiscal_years",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="fiscalyear",
            trigger=pgtrigger.compiler.Trigger(
                name="wait_for_sweeper",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', OLD.tenant_id), 0)); RETURN COALESCE(NEW, OLD);",
                    hash="e660a587276c7aea3a49513dc68c9dd4b4d2ab20",
                    operation="DELETE",
                    pgid="pgtrigger_wait_for_sweeper_32c18",
                    table="fiscal_years",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="deadletterhit",
            constraint=models.UniqueConstraint(
                fields=("letter", "tenant", "work", "subject_id"),
                name="dead_letter_hits_once",
                nulls_distinct=False,
            ),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("actor__isnull", False)),
                fields=["actor", "occurred_at"],
                name="audit_log_by_actor",
            ),
        ),
        migrations.AddConstraint(
            model_name="auditentry",
            constraint=models.UniqueConstraint(
                fields=("tenant", "sequence"), name="audit_log_sequence", nulls_distinct=False
            ),
        ),
        migrations.AddConstraint(
            model_name="auditentry",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("tenant__isnull", False),
                    ("event__startswith", "account."),
                    ("event__startswith", "system."),
                    _connector="OR",
                ),
                name="audit_log_tenant_unless_account_or_system",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'audit_log is append-only' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="cf82cbb3ede6a1ce58abb250be9f758b47e596fd",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_fc5a9",
                    table="audit_log",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="sweeprun",
            index=models.Index(fields=["tenant", "started_at"], name="sweep_runs_by_tenant"),
        ),
        migrations.AddIndex(
            model_name="sweeprun",
            index=models.Index(fields=["started_at"], name="sweep_runs_by_time"),
        ),
        migrations.AddConstraint(
            model_name="sweeprun",
            constraint=models.CheckConstraint(
                condition=models.Q(("trigger__in", ["daily_sweep", "hold_release_sweep"])),
                name="sweep_runs_trigger",
            ),
        ),
        migrations.AddConstraint(
            model_name="sweeprun",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["in_progress", "completed", "failed"])),
                name="sweep_runs_status",
            ),
        ),
        migrations.AddConstraint(
            model_name="legalhold",
            constraint=models.CheckConstraint(
                condition=models.Q(("scope__in", ["tenant", "range", "receipts", "account"])),
                name="legal_holds_scope",
            ),
        ),
        migrations.AddConstraint(
            model_name="legalhold",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("account__isnull", False), ("scope", "account"), ("tenant", None)),
                    models.Q(
                        models.Q(("scope", "account"), _negated=True),
                        ("account", None),
                        ("tenant__isnull", False),
                    ),
                    _connector="OR",
                ),
                name="legal_holds_subject",
            ),
        ),
        migrations.AddConstraint(
            model_name="legalhold",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("scope", "range"),
                    models.Q(("date_from", None), ("date_to", None)),
                    _connector="OR",
                ),
                name="legal_holds_dates_only_on_range",
            ),
        ),
        migrations.AddConstraint(
            model_name="legalhold",
            constraint=models.CheckConstraint(
                condition=models.Q(("date_from__lte", models.F("date_to"))),
                name="legal_holds_dates_in_order",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="legalhold",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'a hold is released, never deleted' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="c6e02fcf7043b547d8def88904f576224e0b9ab5",
                    level="STATEMENT",
                    operation="DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_288a1",
                    table="legal_holds",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="legalhold",
            trigger=pgtrigger.compiler.Trigger(
                name="place",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n    PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', NEW.tenant_id), 0));\n    \n        IF NEW.released_at IS NOT NULL THEN\n            RAISE EXCEPTION 'a hold cannot be placed already released' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n    NEW.widened_at = clock_timestamp();\n    NEW.confirmed_at = CASE WHEN NEW.scope = 'account' THEN NEW.widened_at END;\n    IF NEW.confirmed_at IS NULL THEN\n        \n        INSERT INTO outbox (kind, tenant_id, subject_id, run_after)\n        SELECT 'confirm_hold', NEW.tenant_id, NEW.id, now() WHERE NOT EXISTS (\n            SELECT FROM outbox o\n            WHERE o.kind = 'confirm_hold' AND o.tenant_id = NEW.tenant_id AND o.created_at = now()\n                AND o.subject_id IS NOT DISTINCT FROM NEW.id AND o.run_after = now()\n        );\n    END IF; RETURN COALESCE(NEW, OLD);",
                    hash="d437d3e72da6896a61712e3d4348aa1908a3efbf",
                    operation="INSERT",
                    pgid="pgtrigger_place_db787",
                    table="legal_holds",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="legalhold",
            trigger=pgtrigger.compiler.Trigger(
                name="widen_or_release",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n    \n        IF ROW(OLD.id, OLD.tenant_id, OLD.account_id, OLD.reason, OLD.salt, OLD.placed_at, OLD.placed_by_id) IS DISTINCT FROM ROW(NEW.id, NEW.tenant_id, NEW.account_id, NEW.reason, NEW.salt, NEW.placed_at, NEW.placed_by_id) THEN\n            RAISE EXCEPTION 'a hold keeps its tenant, its reason and its origin' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n    IF ROW(OLD.scope, OLD.date_from, OLD.date_to, OLD.released_at) IS DISTINCT FROM ROW(NEW.scope, NEW.date_from, NEW.date_to, NEW.released_at) THEN\n        PERFORM pg_advisory_xact_lock(hashtextextended(concat('hold:', NEW.tenant_id), 0));\n        \n        IF OLD.released_at <= clock_timestamp() THEN\n            RAISE EXCEPTION 'the hold has already ended' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n    END IF;\n    IF ROW(OLD.scope, OLD.date_from, OLD.date_to) IS DISTINCT FROM ROW(NEW.scope, NEW.date_from, NEW.date_to) THEN\n        \n        IF NOT (\n    NEW.scope = 'tenant' OR NEW.scope = OLD.scope\n    AND daterange(NEW.date_from, NEW.date_to, '[]') @> daterange(OLD.date_from, OLD.date_to, '[]')\n) THEN\n            RAISE EXCEPTION 'a hold can be widened or released, never narrowed' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        NEW.widened_at = clock_timestamp();\n    END IF;\n    IF ROW(OLD.widened_at) IS DISTINCT FROM ROW(NEW.widened_at) THEN\n        NEW.confirmed_at = NULL;\n        \n        INSERT INTO outbox (kind, tenant_id, subject_id, run_after)\n        SELECT 'confirm_hold', NEW.tenant_id, NEW.id, now() WHERE NOT EXISTS (\n            SELECT FROM outbox o\n            WHERE o.kind = 'confirm_hold' AND o.tenant_id = NEW.tenant_id AND o.created_at = now()\n                AND o.subject_id IS NOT DISTINCT FROM NEW.id AND o.run_after = now()\n        );\n    END IF;\n    IF ROW(OLD.released_at) IS DISTINCT FROM ROW(NEW.released_at) THEN\n        \n        IF NEW.released_at < now() THEN\n            RAISE EXCEPTION 'a release cannot be backdated' USING ERRCODE = 'integrity_constraint_violation';\n        END IF;\n        NEW.release_requested_at = CASE WHEN NEW.released_at IS NOT NULL THEN clock_timestamp() END;\n        IF NEW.released_at IS NOT NULL THEN\n            NEW.released_at = GREATEST(NEW.released_at, NEW.release_requested_at);\n            IF NEW.tenant_id IS NOT NULL THEN\n                \n        INSERT INTO outbox (kind, tenant_id, subject_id, run_after)\n        SELECT 'release_sweep', NEW.tenant_id, NEW.id, NEW.released_at WHERE NOT EXISTS (\n            SELECT FROM outbox o\n            WHERE o.kind = 'release_sweep' AND o.tenant_id = NEW.tenant_id AND o.created_at = now()\n                AND o.subject_id IS NOT DISTINCT FROM NEW.id AND o.run_after = NEW.released_at\n        );\n            END IF;\n        END IF;\n    END IF; RETURN COALESCE(NEW, OLD);",
                    hash="4117e158ce7d9cf1271e906c21b9167d12cf7be7",
                    operation="UPDATE",
                    pgid="pgtrigger_widen_or_release_4e7f3",
                    table="legal_holds",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="deletionevent",
            index=models.Index(fields=["tenant", "occurred_at"], name="deletion_events_by_time"),
        ),
        migrations.AddIndex(
            model_name="deletionevent",
            index=models.Index(fields=["tenant", "reference"], name="deletion_events_reference"),
        ),
        migrations.AddConstraint(
            model_name="deletionevent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "reason__in",
                        [
                            "retention_expired",
                            "already_deleted",
                            "legal_hold_active",
                            "retention_lock_active",
                        ],
                    )
                ),
                name="deletion_events_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="deletionevent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("sweep_triggered_reason__in", ["daily_sweep", "hold_release_sweep"])
                ),
                name="deletion_events_trigger",
            ),
        ),
        migrations.AddConstraint(
            model_name="deletionevent",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("gcs_delete_status", "success"), ("reason", "retention_expired")),
                    models.Q(
                        ("gcs_delete_status__in", ["recovered", "lost"]),
                        ("reason", "already_deleted"),
                    ),
                    models.Q(
                        models.Q(
                            ("reason__in", ["retention_expired", "already_deleted"]), _negated=True
                        ),
                        ("gcs_delete_status", "not_attempted"),
                    ),
                    _connector="OR",
                ),
                name="deletion_events_status_fits_reason",
            ),
        ),
        migrations.AddConstraint(
            model_name="deletionevent",
            constraint=models.UniqueConstraint(
                condition=models.Q(("reason__in", ["retention_expired", "already_deleted"])),
                fields=("receipt_id",),
                name="deletion_events_one_final",
            ),
        ),
        migrations.AddConstraint(
            model_name="deletionevent",
            constraint=models.UniqueConstraint(
                fields=("receipt_id", "reason", "hold", "lock_until"),
                name="deletion_events_once_per_cause",
                nulls_distinct=False,
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="deletionevent",
            trigger=pgtrigger.compiler.Trigger(
                name="never",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\n        IF true THEN\n            RAISE EXCEPTION 'deletion_events is append-only' USING ERRCODE = 'integrity_constraint_violation';\n        END IF; RETURN NULL;",
                    hash="83deb523f663c403b027e25d3c21115863718f45",
                    level="STATEMENT",
                    operation="UPDATE OR DELETE OR TRUNCATE",
                    pgid="pgtrigger_never_08b10",
                    table="deletion_events",
                    when="BEFORE",
                ),
            ),
        ),
    ]
