"""Checking an inspection pack, with no Django, database, settings or network."""

from retention.packs.checking import Report, verify

__all__ = ["Report", "verify"]
