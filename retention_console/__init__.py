"""The Django project: settings, entry points and the embedded PostgreSQL server."""
