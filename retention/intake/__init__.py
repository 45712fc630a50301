"""How receipts get in: `rows` reads an index, `planning` validates it, `storing` stores it."""
