"""Comparing the database, the store and the log, and resolving what disagrees. Deletes nothing."""

from retention.reconcile.runner import run, run_job

__all__ = ["run", "run_job"]
