"""One module per kind of record. `site.load_pages` imports them all."""
