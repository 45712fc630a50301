"""What is due, held or gone, as SQL: one text for the selection, the gate and the triggers.

`r` names a row of `receipts` and `h` a row of `legal_holds`. Triggers embed these texts, so a
change here needs a migration.
"""

FINAL_REASONS = "('retention_expired', 'already_deleted')"


def term_dates(r: str) -> str:
    """Every date that a receipt has, or ever had, that places it in a fiscal year."""
    received = f"COALESCE({r}.received_on, {r}.assumed_received_on)"
    return f"(ARRAY[COALESCE({r}.transaction_date, {received}), {received}] || {r}.former_dates)"


def kept_until(r: str) -> str:
    """The end of the day that someone asked to keep it until, or null."""
    return f"(({r}.keep_until + 1)::timestamp AT TIME ZONE 'Asia/Tokyo')"


def expired(r: str, now: str, tenant: str = "") -> str:
    """Its term and its grace are over. A date in no settled fiscal year keeps it.

    Naming the tenant lets Postgres read the fiscal years once, instead of once a row.
    """
    return f"""(
        {r}.retention_expires_at <= {now} AND {r}.not_due_before <= {now} AND COALESCE((
            SELECT range_agg(daterange(y.starts_on, y.ends_on, '[]')) FROM fiscal_years y
            WHERE y.tenant_id = {tenant or f"{r}.tenant_id"} AND y.settled AND y.due_at <= {now}
        ) @> ALL({term_dates(r)}), false)
    )"""


def due(r: str, now: str, tenant: str = "") -> str:
    """Expired, and its tenant allows disposal. Only a hold can still keep it."""
    of_tenant = f"FROM tenants t WHERE t.id = {tenant or f'{r}.tenant_id'}"
    return f"""(
        {expired(r, now, tenant)}
        AND (SELECT t.status <> 'suspended' {of_tenant})
        AND ({r}.approval_id IS NOT NULL OR (SELECT NOT t.requires_approval {of_tenant}))
    )"""


def active(h: str, now: str) -> str:
    return f"({h}.released_at IS NULL OR {h}.released_at > {now})"


def covers(h: str, r: str) -> str:
    return f"""({h}.tenant_id = {r}.tenant_id AND (
        {h}.scope = 'tenant'
        OR {h}.scope = 'range' AND (
            {r}.transaction_date IS NULL
            OR (daterange({h}.date_from, {h}.date_to, '[]')
                @> ANY(ARRAY[{r}.transaction_date, {r}.received_on] || {r}.former_dates)) IS TRUE
        )
        OR EXISTS (
            SELECT FROM legal_hold_placements p WHERE p.hold_id = {h}.id AND p.receipt_id = {r}.id
        )
    ))"""


def held(r: str, now: str, among: str = "true") -> str:
    """Under an active hold; `among` narrows which holds count."""
    return f"""EXISTS (
        SELECT FROM legal_holds h WHERE {active("h", now)} AND {among} AND {covers("h", r)}
    )"""


def gone(r: str) -> str:
    """Its final event is written: only the row is left."""
    return f"""EXISTS (
        SELECT FROM deletion_events e WHERE e.receipt_id = {r}.id AND e.reason IN {FINAL_REASONS}
    )"""


def lock_key(name: str, tenant: str) -> str:
    """The key of one of a tenant's advisory locks."""
    return f"hashtextextended(concat('{name}:', {tenant}), 0)"
