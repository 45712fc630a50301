"""How receipts get in: `reading` opens an index, `planning` checks it, `storing` stores it."""
